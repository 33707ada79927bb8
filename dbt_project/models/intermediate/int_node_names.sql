{{ config(materialized='table', post_hook="{{ redo_days_that_use('node_hint', {
    'int_statements': ['node_hint', 'written_relation', table_name('written_relation')],
    'int_charges': ['node_hint', 'written_relation', run_alias('node_hint')],
}) }}") }}

with nodes as (
    select
        platforms.platform, project, node, job_label, query_tag, relation, is_current,
        materialized in ('materialized_view', 'streaming_table') as refreshes_itself,
        path like '%.py' or (
            materialized in ('materialized_view', 'streaming_table') and platforms.is_billed_by_uptime
        ) as runs_elsewhere
    from {{ source('raw', 'dbt_nodes') }} as nodes
    cross join {{ ref('dim_platforms') }} as platforms
    left join {{ ref('dim_platforms') }} as own on own.platform = nodes.adapter
    -- A manifest of another adapter, compiled on DuckDB say, may name any platform's nodes.
    where node_type != 'source' and coalesce(own.platform, platforms.platform) = platforms.platform
),

names as (
    {%- for kind, hint in {
        'id': 'node', 'label': 'job_label', 'tag': 'query_tag', 'relation': 'relation',
        'table': table_name('relation'), 'run': "replace(relation, '.', '-')",
    }.items() %}
    select *, '{{ kind }}' as hint_kind, {{ hint }} as node_hint from nodes
    {{- '\n    union all' if not loop.last }}
    {%- endfor %}
),

-- A test keeps its name when an edit changes its id, so a current node outranks a removed one.
ranked as (
    select *, rank() over (partition by platform, hint_kind, node_hint order by is_current desc) as place
    from names
    where node_hint is not null
)

select
    platform,
    hint_kind,
    node_hint,
    case when count(distinct project) = 1 then max(project) end as project,
    max(node) as node,
    case when count(distinct relation) = 1 then max(relation) end as relation,
    bool_or(refreshes_itself) as refreshes_itself,
    bool_or(runs_elsewhere) as runs_elsewhere
from ranked
where place = 1
group by platform, hint_kind, node_hint
having count(distinct node) = 1
