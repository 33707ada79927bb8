{{ config(materialized='ephemeral') }}

with billed as (
    select * from {{ ref('int_databricks__priced_usage') }} where {{ in_window() }}
),

-- A sum is cast back at once: Spark drops a decimal place when it subtracts two of full width.
warehouses as (
    select
        day, resource, max(account) as account,
        {{ money('sum(cost)') }} as cost, {{ money('sum(list_cost)') }} as list_cost,
        sum(quantity) as quantity
    from billed
    where warehouse_hour is not null
    group by day, resource
),

charged as (
    select
        day, resource,
        {{ money('sum(cost)') }} as cost, {{ money('sum(list_cost)') }} as list_cost,
        sum(quantity) as quantity
    from {{ ref('int_daily_statement_costs') }}
    where {{ in_window() }} and platform = 'databricks'
    group by all
),

-- Time with no statement is idle only where both the history and the warehouse's events are known.
idle_shares as (
    select
        day,
        resource,
        cast(sum(unused_cost) filter (where is_explained) as double) / nullif(sum(unused_cost), 0)
            as idle_share
    from {{ ref('int_databricks__sweep') }}
    where {{ in_window() }} and unused_ms is not null
    group by all
),

charges as (
    select
        day, account, product, resource, principal, job, 'USD' as currency, sku, unit,
        case when is_unpriced then 'no_price' end as gap,
        cost, list_cost, cast(quantity as double) as quantity, 0e0 as idle_share
    from billed
    where warehouse_hour is null
    union all
    select
        day, account, 'SQL', resource, null, null, 'USD', null, null, null,
        {{ left_over('warehouses', 'charged') }},
        coalesce(idle_share, 0)
    from warehouses
    left join charged using (day, resource)
    left join idle_shares using (day, resource)
)

{{ shape('charges', 'charges', '
    day account product resource principal job currency sku unit gap cost list_cost quantity
    idle_share
') }}
