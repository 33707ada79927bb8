{{ config(materialized='by_day') }}

with runs as (
    select * from {{ ref('stg_databricks__job_runs') }}
    -- A notebook's workflow run is billed to that notebook, and a skipped run never began.
    where {{ in_window() }} and run_type != 'WORKFLOW_RUN' and ended_at is distinct from started_at
),

billed as (
    select runs.account, runs.run_id, sum(cost) as cost, max(size) as size, max(size_name) as size_name
    from {{ ref('int_databricks__priced_usage') }} as priced
    join runs on runs.account = priced.account and runs.run_id = priced.run_id
        and priced.day between runs.day and runs.day + 2
    where {{ in_window('priced.day', margin=2) }}
    group by runs.account, runs.run_id
),

slices as (
    select tasks.*
    from {{ source('raw', 'databricks_task_runs') }} as tasks
    join runs on runs.account = tasks.workspace_id and runs.run_id = tasks.job_run_id
        and cast(period_start_time as date) <= runs.day + 2
    where {{ overlaps_window('period_start_time', 'period_end_time', margin=2) }}
),

attempts as (
    select
        workspace_id as account,
        job_run_id as run_id,
        sum({{ epoch_ms('period_end_time') }} - {{ epoch_ms('period_start_time') }}) as task_ms,
        bool_or({{ has_failed('result_state') }}) and min(period_start_time) < max(min(period_start_time))
            over (partition by workspace_id, job_run_id, task_key) as was_retried
    from slices
    group by workspace_id, job_run_id, task_key, slices.run_id
),

retries as (
    select
        account,
        run_id,
        cast(sum(case when was_retried then task_ms else 0 end) as double) / nullif(sum(task_ms), 0)
            as retried_share
    from attempts
    group by account, run_id
),

borrowed as (
    select
        workspace_id as account,
        job_run_id as run_id,
        compute_id,
        min(period_start_time) as on_cluster_from,
        max(period_end_time) as on_cluster_until,
        row_number() over (partition by workspace_id, job_run_id order by count(*) desc, compute_id)
            as place
    from (select *, {{ each_of('compute_ids') }} as compute_id from slices) as used
    where 'cluster:' || compute_id in (
        select subject from {{ ref('stg_databricks__definitions') }} where is_all_purpose
    )
    group by workspace_id, job_run_id, compute_id
)

select
    day,
    account,
    'job:' || coalesce(
        case when run_type = 'SUBMIT_RUN' then {{ without_uuid('run_name') }} end, job_id
    ) as workload,
    job_id,
    run_id,
    run_type = 'SUBMIT_RUN' as is_one_time,
    started_at,
    ended_at,
    is_failed,
    coalesce(is_retry, false) as is_retry,
    retried_share,
    {{ money('case when ended_at is not null then cost end') }} as cost,
    size,
    size_name,
    compute_id as all_purpose_cluster,
    on_cluster_from,
    on_cluster_until
from runs
left join billed using (account, run_id)
left join retries using (account, run_id)
left join (select * from borrowed where place = 1) as borrowed using (account, run_id)
