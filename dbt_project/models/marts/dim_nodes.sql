select
    project, node, node_type, name, package, path, materialized, relation, parents, tags,
    group_name, owner, attached_node, test_name, column_names, has_column_mapping, is_exposed,
    is_current
from {{ source('raw', 'dbt_nodes') }}
