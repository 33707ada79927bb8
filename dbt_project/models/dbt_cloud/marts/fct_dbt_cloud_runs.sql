with invocations as (
    select
        run_id, invocation_id,
        count(*) filter (where is_metered) as models_built, bool_or(is_unknown) as is_unknown
    from {{ ref('stg_dbt_cloud__builds') }}
    group by all
),

costs as (
    select
        invocation_id,
        max(currency) as currency,
        case when max(gap) is null and min(currency) = max(currency) then sum(cost) end as cost
    from {{ ref('fct_builds') }}
    where job like 'dbt_cloud:%'
    group by all
),

totals as (
    select
        run_id,
        case when not bool_or(is_unknown) then cast(sum(models_built) as bigint) end as models_built,
        case when not bool_or(is_unknown) and count(cost) = count(currency) then sum(cost) end
            as warehouse_cost,
        max(currency) as currency
    from invocations
    left join costs using (invocation_id)
    group by all
)

select
    cast(created_at as date) as day,
    run_id,
    'dbt_cloud:' || job_id as job,
    status,
    started_at,
    finished_at,
    git_sha,
    pull_request,
    models_built,
    {{ money('warehouse_cost') }} as warehouse_cost,
    currency
from {{ source('raw', 'dbt_cloud_runs') }}
left join totals using (run_id)
