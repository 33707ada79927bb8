with teams as (
    select project, subject as node, min_by(team, priority) as team
    from {{ ref('int_team_claims') }}
    -- A rule that ends is about the past.
    where kind = 'node' and last_day is null
    group by all
)

select
    project, node, node_type, name, package, path, materialized, relation, parents, tags,
    group_name, owner, team, attached_node, test_name, column_names, has_column_mapping, is_exposed,
    is_current
from {{ source('raw', 'dbt_nodes') }}
left join teams using (project, node)
