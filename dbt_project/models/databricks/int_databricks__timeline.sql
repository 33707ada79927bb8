{{ config(materialized='ephemeral') }}

with timeline as (
    select
        warehouse_id as resource,
        upper(event_type) as event_type,
        coalesce(cluster_count, 0) as cluster_count,
        event_time as started_at,
        lead(event_time) over (
            partition by warehouse_id
            -- Events of one instant follow the order of a warehouse's life.
            order by
                event_time,
                case upper(event_type)
                    when 'STARTING' then 0 when 'RUNNING' then 1
                    when 'STOPPING' then 3 when 'STOPPED' then 4 else 2
                end,
                cluster_count
        ) as ended_at
    from {{ source('raw', 'databricks_warehouse_events') }}
)

{{ shape('timeline', 'timeline', 'resource event_type cluster_count started_at ended_at') }}
