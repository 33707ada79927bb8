{{ config(materialized='ephemeral') }}

with warehouses as (
    select
        warehouse_id as resource,
        warehouse_name as name,
        warehouse_type,
        warehouse_size,
        min_clusters,
        max_clusters,
        auto_stop_minutes,
        delete_time is not null as is_deleted,
        'uptime' as billing,
        upper(warehouse_type) = 'SERVERLESS' as is_serverless
    from (
        select *, row_number() over (partition by warehouse_id order by change_time desc) as age
        from {{ source('raw', 'databricks_warehouses') }}
    ) as versions
    where age = 1
)

{{ shape('resources', 'warehouses', '
    resource name warehouse_type warehouse_size min_clusters max_clusters auto_stop_minutes
    is_deleted billing is_serverless
') }}
