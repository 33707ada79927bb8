with built as (
    select day, job, count(*) as models_built
    from {{ ref('stg_dbt_cloud__builds') }}
    where is_metered
    group by all
),

counted as (
    select
        *,
        sum(models_built) over (partition by day) as that_day,
        sum(models_built) over (partition by date_trunc('month', day) order by day) as month_so_far
    from built
),

-- The day on which the month's allowance runs out shares its excess among that day's jobs.
billable as (
    select
        *,
        cast(greatest(0, least(that_day, month_so_far - {{ rate('dbt_cloud_included_models') }})) as double)
            * models_built / that_day as billable_models
    from counted
)

select
    day,
    job,
    models_built,
    billable_models,
    {{ money('billable_models * ' ~ rate('dbt_cloud_price_per_model')) }} as cost
from billable
