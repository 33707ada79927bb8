{{ config(materialized='ephemeral') }}

with slices as (
    select
        *,
        cast(min(period_start_time) over (partition by workspace_id, run_id) as date) as first_day
    from {{ source('raw', 'databricks_job_runs') }}
    where {{ overlaps_window('period_start_time', 'period_end_time', margin=3) }}
)

-- New rows rebuild only the days around them, so a run is followed for two days after its first.
select
    first_day as day,
    workspace_id as account,
    run_id,
    max(job_id) as job_id,
    max(upper(run_type)) as run_type,
    max(run_name) as run_name,
    bool_or(upper(trigger_type) like '%RETRY%') as is_retry,
    min(period_start_time) as started_at,
    case when max(result_state) is not null then max(period_end_time) end as ended_at,
    max_by({{ has_failed('result_state') }}, period_end_time) filter (where result_state is not null)
        as is_failed
from slices
where cast(period_start_time as date) <= first_day + 2
group by first_day, workspace_id, run_id
