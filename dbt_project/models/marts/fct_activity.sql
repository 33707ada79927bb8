{{ config(materialized='by_day') }}

-- CI and developers would blur what a node does in production.
with costs as (
    select * from {{ ref('fct_costs') }}
    where {{ in_window() }} and workload is not null and (node is null or stage = 'production')
),

by_unit as (
    select
        day, platform, workload, currency, unit,
        cast(sum(cast(quantity as decimal(28, 8))) as double) as quantity,
        cast(sum(cost) as double) as cost,
        row_number() over (
            partition by day, platform, workload
            order by sum(cost) desc nulls last, unit nulls last, currency
        ) as place
    from costs
    group by day, platform, workload, currency, unit
),

statements as (
    select
        day, platform, workload,
        nullif(sum(case when node is null then statements else builds end), 0) as runs,
        sum(usage_ms) as run_ms,
        sum(bytes) as bytes,
        nullif(count(distinct principal), 0) as readers
    from costs
    group by all
),

failed_builds as (
    select day, platform, workload, count(*) filter (where is_failed) as failed_runs
    from {{ ref('fct_builds') }}
    where {{ in_window() }} and stage = 'production'
    group by all
),

runs as (
    select
        day, platform, workload,
        count(*) as runs,
        count(*) filter (where is_failed) as failed_runs,
        sum({{ epoch_ms('ended_at') }} - {{ epoch_ms('started_at') }}) as run_ms,
        cast(sum(cast(size as decimal(18, 4))) as double) / nullif(count(size), 0) as size,
        max(size_name) as size_name
    from {{ ref('fct_runs') }}
    where {{ in_window() }}
    group by all
)

select
    day,
    platform,
    workload,
    cast(coalesce(activity.runs, runs.runs, statements.runs) as bigint) as runs,
    coalesce(activity.failed_runs, runs.failed_runs, failed_builds.failed_runs) as failed_runs,
    cast(coalesce(activity.run_ms, runs.run_ms, statements.run_ms) as bigint) as run_ms,
    coalesce(activity.size, runs.size) as size,
    coalesce(activity.size_name, runs.size_name) as size_name,
    cast(coalesce(activity.bytes, statements.bytes) as bigint) as bytes,
    coalesce(activity.readers, statements.readers) as readers,
    quantity,
    unit,
    cost / nullif(quantity, 0) as unit_price,
    currency
from statements
join (select * from by_unit where place = 1) as main_unit using (day, platform, workload)
left join failed_builds using (day, platform, workload)
left join runs using (day, platform, workload)
left join {{ all_platforms('activity') }} using (day, platform, workload)
