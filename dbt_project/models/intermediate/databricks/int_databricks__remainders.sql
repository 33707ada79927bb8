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

left_over as (
    select
        day,
        account,
        resource,
        {{ money('warehouses.cost - coalesce(charged.cost, 0)') }} as cost,
        {{ money('warehouses.list_cost - coalesce(charged.list_cost, 0)') }} as list_cost,
        cast(warehouses.quantity as double) - coalesce(charged.quantity, 0) as quantity,
        coalesce(idle_share, 0) as idle_share
    from warehouses
    left join charged using (day, resource)
    left join idle_shares using (day, resource)
),

split as (
    select
        *,
        {{ money('cost * idle_share') }} as idle_cost,
        {{ money('list_cost * idle_share') }} as idle_list_cost
    from left_over
)

select
    day, account, 'SQL' as product, resource, cast(null as string) as principal,
    cast(null as string) as job, 'idle' as basis, cast(null as string) as gap,
    idle_cost as cost, idle_list_cost as list_cost, quantity * idle_share as quantity
from split
union all
select
    day, account, 'SQL', resource, null, null, 'unattributed', null,
    cost - idle_cost, list_cost - idle_list_cost, quantity * (1 - idle_share)
from split
union all
select
    day, account, product, resource, principal, job, 'unattributed',
    case when is_unpriced then 'no_price' end, cost, list_cost, cast(quantity as double)
from billed
where warehouse_hour is null
