{{ config(materialized='table') }}
{% set columns = {
    'name': 'string', 'tags': 'string', 'size': 'bigint', 'size_name': 'string',
    'driver_type': 'string', 'is_all_purpose': 'boolean', 'stops_after_minutes': 'bigint',
    'min_concurrency': 'bigint',
} %}
{% set kinds = [
    ('jobs', "'job:' || job_id", {'name': 'name', 'tags': tag_text('tags')}),
    ('pipelines', "'pipeline:' || pipeline_id", {'name': 'name', 'tags': tag_text('tags')}),
    ('warehouses', "'warehouse:' || warehouse_id", {
        'name': 'warehouse_name', 'tags': tag_text('tags'), 'size_name': 'warehouse_size',
    }),
    ('clusters', "'cluster:' || cluster_id", {
        'name': 'cluster_name', 'tags': tag_text('tags'), 'size': 'worker_count + 1',
        'size_name': 'worker_node_type', 'driver_type': 'driver_node_type',
        'is_all_purpose': "upper(cluster_source) in ('UI', 'API')",
        'stops_after_minutes': 'auto_termination_minutes',
    }),
] %}

with changes as (
    {%- for table, subject, given in kinds %}
    select
        {{ subject }} as subject,
        {{ 'cast(null as string)' if table == 'warehouses' else 'workspace_id' }} as account,
        change_time as valid_from,
        delete_time is not null as is_deleted,
        {%- for column, type in columns.items() %}
        cast({{ given.get(column, 'null') }} as {{ type }}) as {{ column }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ source('raw', 'databricks_' ~ table) }}
    union all
    {%- endfor %}
    -- One version of an endpoint can serve several models.
    select
        'endpoint:' || endpoint_name, workspace_id, min(change_time),
        max(endpoint_delete_time) is not null, endpoint_name, null,
        cast(sum(max_concurrency) as bigint), max(compute_type), null, null, null,
        cast(sum(min_concurrency) as bigint)
    from {{ source('raw', 'databricks_served_entities') }}
    group by workspace_id, endpoint_name, coalesce(cast(endpoint_config_version as string), served_entity_id)
)

-- Two workspaces can each have a job or endpoint of one id or name, and each its own history.
select
    *,
    lead(valid_from, 1, timestamp '9999-01-01 00:00:00') over (
        partition by subject, account order by valid_from, is_deleted, size
    ) as valid_to
from changes
