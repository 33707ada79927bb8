{{ config(materialized='by_day') }}
{% set owner = owner_columns() | join(', ') %}

with remainders as (
    select
        day, 'bigquery' as platform, account, product, resource, cast(null as string) as principal,
        cast(null as string) as job, currency, basis, cast(null as string) as gap,
        cost, list_cost, quantity
    from {{ ref('int_bigquery__remainders') }}
    union all
    select
        day, 'databricks', account, product, resource, principal, job, 'USD', basis, gap,
        cost, list_cost, quantity
    from {{ ref('int_databricks__remainders') }}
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
