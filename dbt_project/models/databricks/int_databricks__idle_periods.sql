{{ config(materialized='ephemeral') }}

with idle as (
    select
        *,
        -- Stretches that touch have the same amount of other time before them.
        at_ms + unused_ms - sum(unused_ms) over (
            partition by day, resource order by at_ms rows unbounded preceding
        ) as period
    from {{ ref('int_databricks__sweep') }}
    where {{ in_window() }} and unused_ms is not null and is_explained
),

periods as (
    select
        day,
        resource,
        {{ from_epoch_ms('min(at_ms)') }} as started_at,
        {{ from_epoch_ms('max(at_ms + unused_ms)') }} as ended_at,
        {{ money('sum(unused_cost) / 1e9') }} as cost
    from idle
    group by day, resource, period
    having sum(unused_ms) >= 30000
),

stops as (
    select distinct resource, started_at as ended_at
    from {{ ref('fct_warehouse_timeline') }}
    where platform = 'databricks' and event_type in ('STOPPING', 'STOPPED')
),

idle_periods as (
    select
        day, resource, 'USD' as currency, started_at, ended_at, cost,
        stops.resource is not null as ends_in_stop
    from periods
    left join stops using (resource, ended_at)
)

{{ shape('idle_periods', 'idle_periods', '
    day resource currency started_at ended_at cost ends_in_stop
') }}
