with built as (
    select
        day, job,
        count(*) filter (where is_metered) as models_built, bool_or(is_unknown) as is_unknown
    from {{ ref('stg_dbt_cloud__builds') }}
    where is_metered or is_unknown
    group by all
),

counted as (
    select
        *,
        sum(models_built) over (partition by day) as that_day,
        sum(models_built) over month_to_date as month_so_far,
        bool_or(is_unknown) over month_to_date as is_incomplete
    from built
    window month_to_date as (partition by date_trunc('month', day) order by day)
),

-- The day on which the month's allowance runs out shares its excess among that day's jobs.
billable as (
    select
        *,
        cast(greatest(0, least(that_day, month_so_far - {{ rate('dbt_cloud_included_models') }})) as double)
            * models_built / greatest(that_day, 1) as billable_models
    from counted
)

select
    day,
    job,
    models_built,
    billable_models,
    {{ money('billable_models * ' ~ rate('dbt_cloud_price_per_model')) }} as cost,
    is_incomplete
from billable
