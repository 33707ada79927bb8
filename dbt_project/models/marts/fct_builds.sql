{{ config(materialized='by_day') }}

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
        {{ money('case when max(gap) is null then sum(cost) end') }} as cost,
        {{ money('case when max(gap) is null then sum(list_cost) end') }} as list_cost
    from statements
    group by platform, node, run
)

select builds.*
from builds
left join begun_earlier using (platform, node, invocation_id)
where {{ in_window() }} and begun_earlier.node is null
