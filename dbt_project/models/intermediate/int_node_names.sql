{{ config(materialized='table') }}

with nodes as (
    select nodes.*, platforms.platform
    from {{ source('raw', 'dbt_nodes') }} as nodes
    cross join {{ ref('dim_platforms') }} as platforms
    left join {{ ref('dim_platforms') }} as own on own.platform = nodes.adapter
    -- A manifest of another adapter, compiled on DuckDB say, may name any platform's nodes.
    where node_type != 'source' and coalesce(own.platform, platforms.platform) = platforms.platform
),

names as (
    select platform, 'id' as hint_kind, node as node_hint, project, node, is_current from nodes
    union all
    select platform, 'label', job_label, project, node, is_current from nodes
    union all
    select platform, 'tag', query_tag, project, node, is_current from nodes
),

-- A test keeps its name when an edit changes its id, so a current node outranks a removed one.
ranked as (
    select *, rank() over (partition by platform, hint_kind, node_hint order by is_current desc) as place
    from names
)

select
    platform,
    hint_kind,
    node_hint,
    case when count(distinct project) = 1 then max(project) end as project,
    max(node) as node
from ranked
where place = 1
group by platform, hint_kind, node_hint
having count(distinct node) = 1
