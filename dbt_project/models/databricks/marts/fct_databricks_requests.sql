{{ config(materialized='by_day') }}

-- A pull's summary and an export's own rows can tell of the same requests.
with slots as (
    select
        served_entity_id,
        {{ ten_minutes('request_time') }} as started_at,
        greatest(coalesce(max(requests), 0), count(*) filter (where requests is null)) as requests,
        min(coalesce(first_request_time, request_time)) as first_request_at,
        max(coalesce(last_request_time, request_time)) as last_request_at
    from {{ source('raw', 'databricks_requests') }}
    where {{ overlaps_window('request_time', 'request_time') }}
    group by 1, 2
),

endpoints as (
    select served_entity_id, max(workspace_id) as account, 'endpoint:' || max(endpoint_name) as workload
    from {{ source('raw', 'databricks_served_entities') }}
    group by served_entity_id
)

select
    cast(started_at as date) as day,
    account,
    workload,
    cast(sum(requests) as bigint) as requests,
    min(first_request_at) as first_request_at,
    max(last_request_at) as last_request_at
from slots
join endpoints using (served_entity_id)
group by account, workload, started_at
