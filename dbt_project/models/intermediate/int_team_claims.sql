{#
  The teams that claim a node, job, resource or workload by what its definition says. Of the claims
  on a row of the ledger, the one with the least `priority` wins; see `team_priority`.
#}
{{ config(materialized='table', post_hook="{{ redo_days_that_use('subject', {
    'int_spenders': ['node', 'job', 'resource', 'workload'],
}) }}") }}

with nodes as (
    select
        *,
        case when node_type = 'test' then coalesce(attached_node, {{ only_item('parents') }}) end
            as tested
    from {{ source('raw', 'dbt_nodes') }}
),

-- A test is described by its own definition first, then by that of the node which it tests.
described as (
    select project, node, 0 as distance, node as source, path, tags, group_name, owner from nodes
    union all
    select tests.project, tests.node, 1, nodes.node, nodes.path, nodes.tags, nodes.group_name, nodes.owner
    from nodes as tests
    join nodes on nodes.project = tests.project and nodes.node = tests.tested
),

tags as (
    select project, node, distance, {{ each_of('tags') }} as tag from described
),

facts as (
    select 'node' as kind, project, node as subject, 'nodes' as field, source as value from described
    union all
    select 'node', project, node, 'nodes', split_part(source, '.', 3) from described
    union all
    select 'node', project, node, 'paths', path from described
    union all
    select 'node', project, node, 'tags', tag from tags
    union all
    select 'job', null, job, 'jobs', name from {{ ref('dim_jobs') }}
    union all
    select 'resource', null, resource, 'resources', name from {{ ref('dim_resources') }}
    union all
    select 'resource without node', null, resource, 'warehouses', name from {{ ref('dim_resources') }}
    union all
    select 'workload', null, workload, field, name
    from {{ all_platforms('workloads') }}
    join ({{ fields_of_workloads() }}) as fields on workload like prefix
),

defaults as (
    select project, node, {{ team_priority('group') }} + 2 * distance as priority, group_name as team
    from described
    union all
    select
        project, node, {{ team_priority('group') }} + 2 * distance + 1,
        nullif(regexp_extract(lower(tag), '^team[:=_-](.+)$', 1), '')
    from tags
    union all
    select project, node, {{ team_priority('owner') }} + distance, owner from described
)

select distinct kind, project, subject, priority, team, first_day, last_day
from facts
join {{ source('settings', 'team_rules') }} as rules
    on rules.field = facts.field and {{ fits('lower(value)', 'rules') }}
union all
select 'node', project, node, priority, min(lower(team)), null, null
from defaults
where team is not null
group by project, node, priority
