{{ config(materialized='by_day') }}
{% set amounts = ['cost', 'list_cost', 'prepaid_cost'] %}

with statements as (
    select * from {{ ref('int_node_statements') }} where {{ in_window(margin=1) }}
    union all
    select later.*
    from {{ ref('int_node_statements') }} as later
    join (
        select platform, node, run, day from {{ ref('int_long_builds') }}
        where {{ in_window('first_day') }} and day > {{ last_day(1) }}
    ) as long_builds
        on long_builds.platform = later.platform and long_builds.node = later.node
        and long_builds.run = later.run and long_builds.day = later.day
),

begun_earlier as (
    select distinct platform, node, run as invocation_id from {{ ref('int_long_builds') }}
    where first_day < {{ first_day() }} and {{ in_window() }}
),

builds as (
    select
        min(day) as day,
        {%- for column in owner_columns() %}
        {{ column if column in ('platform', 'node') else 'max(' ~ column ~ ') as ' ~ column }},
        {%- endfor %}
        run as invocation_id,
        min(started_at) as started_at,
        max(ended_at) as ended_at,
        count(*) as statements,
        bool_or(is_failed) as is_failed,
        cast(sum(usage_ms) as bigint) as usage_ms,
        cast(sum(bytes) as bigint) as bytes,
        cast(sum(rows_written) as bigint) as rows_written,
        {%- for amount in amounts %}
        {{ money('sum(' ~ amount ~ ')') }} as {{ amount }}{{ ',' if not loop.last }}
        {%- endfor %}
    from statements
    group by platform, node, run
),

-- Work that is billed apart, such as a materialized view's refresh, is shared by the day's builds.
charged as (
    select
        day, platform, node, currency, stage, max(gap) as gap,
        {%- for amount in amounts %}
        cast(sum({{ amount }}) as double) as {{ amount }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('int_charges') }}
    where {{ in_window() }} and node is not null
    group by day, platform, node, currency, stage
),

begun as (
    select builds.*
    from builds
    left join begun_earlier using (platform, node, invocation_id)
    where {{ in_window() }} and begun_earlier.node is null
),

shares as (
    select
        day, platform, node, currency, stage, charged.gap,
        {%- for amount in amounts %}
        {{ money('charged.' ~ amount ~ ' / count(*)') }} as {{ amount }}{{ ',' if not loop.last }}
        {%- endfor %}
    from begun
    join charged using (day, platform, node, currency, stage)
    group by day, platform, node, currency, stage, charged.gap, charged.{{ amounts | join(', charged.') }}
)

select
    day,
    {%- for column in owner_columns() %}
    begun.{{ column }},
    {%- endfor %}
    invocation_id, started_at, ended_at, statements, is_failed, usage_ms, bytes, rows_written,
    {%- for amount in amounts %}
    {{ money('case when begun.gap is null and shares.gap is null and not is_incomplete
        then coalesce(begun.' ~ amount ~ ' + shares.' ~ amount ~ ', begun.' ~ amount ~ ') end') }}
        as {{ amount }}{{ ',' if not loop.last }}
    {%- endfor %}
from begun
left join shares using (day, platform, node, currency, stage)
