{{ config(materialized='by_day') }}
{% set owner = owner_columns() | join(', ') %}
{% set spender = spender_names() | join(', ') %}

with spent as (
    select
        day, spender_id, {{ spender }}, stage,
        cost, list_cost, prepaid_cost, quantity, statements, failed_cost, usage_ms, bytes
    from {{ ref('int_daily_statement_costs') }}
    where {{ in_window() }}
    union all
    select
        day, spender_id, {{ spender }}, stage,
        cost, list_cost, prepaid_cost, quantity, 0, 0, null, null
    from {{ ref('int_charges') }}
    where {{ in_window() }}
),

parts as (
    select
        day,
        {%- for column in owner_columns() %}
        {{ owner_column(column, 'spent') }},
        {%- endfor %}
        cost, list_cost, prepaid_cost, quantity, 0 as builds, statements, failed_cost, usage_ms, bytes
    from spent
    join {{ ref('int_spenders') }} as spenders using (day, spender_id)
    union all
    select day, {{ owner }}, null, null, null, null, count(*), 0, 0, null, null
    from {{ ref('fct_builds') }}
    where {{ in_window() }}
    group by day, {{ owner }}
)

select
    day,
    {{ owner }},
    {{ money('case when gap is null then coalesce(sum(cost), 0) end') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    {{ money('sum(prepaid_cost)') }} as prepaid_cost,
    cast(sum(cast(quantity as decimal(28, 8))) as double) as quantity,
    cast(sum(builds) as bigint) as builds,
    cast(sum(statements) as bigint) as statements,
    {{ money('sum(failed_cost)') }} as failed_cost,
    cast(sum(usage_ms) as bigint) as usage_ms,
    cast(sum(bytes) as bigint) as bytes
from parts
group by day, {{ owner }}
