{{ config(materialized='by_day') }}
{% set owner = owner_columns() | join(', ') %}

with left_over as (
    select
        *,
        {{ money('cost * idle_share') }} as idle_cost,
        {{ money('list_cost * idle_share') }} as idle_list_cost
    from {{ ref('int_charges') }}
    where {{ in_window() }}
),

remainders as (
    select
        day, platform, account, product, resource, principal, job, currency, gap, 'idle' as basis,
        idle_cost as cost, idle_list_cost as list_cost, quantity * idle_share as quantity
    from left_over
    where idle_share != 0
    union all
    select
        day, platform, account, product, resource, principal, job, currency, gap, 'unattributed',
        cost - idle_cost, list_cost - idle_list_cost, quantity * (1 - idle_share)
    from left_over
),

parts as (
    select
        day, {{ owner }},
        cost, list_cost, quantity, 0 as builds, statements, failed_cost, usage_ms, bytes
    from {{ ref('int_daily_statement_costs') }}
    where {{ in_window() }}
    union all
    select day, {{ owner }}, null, null, null, count(*), 0, 0, null, null
    from {{ ref('fct_builds') }}
    where {{ in_window() }}
    group by day, {{ owner }}
    union all
    select
        day, platform, account, product, resource, null, principal, null, null,
        null, null, job, currency, basis, false, gap,
        cost, list_cost, quantity, 0, 0, 0, null, null
    from remainders
    where cost != 0 or list_cost != 0 or gap is not null
)

select
    day,
    {{ owner }},
    {{ money('case when gap is null then coalesce(sum(cost), 0) end') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    cast(sum(cast(quantity as decimal(28, 8))) as double) as quantity,
    cast(sum(builds) as bigint) as builds,
    cast(sum(statements) as bigint) as statements,
    {{ money('sum(failed_cost)') }} as failed_cost,
    cast(sum(usage_ms) as bigint) as usage_ms,
    cast(sum(bytes) as bigint) as bytes
from parts
group by day, {{ owner }}
