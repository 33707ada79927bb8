{{ config(materialized='view') }}

select
    builds.run_id,
    'dbt_cloud:' || runs.job_id as job,
    builds.invocation_id,
    cast(builds.finished_at as date) as day,
    -- The meter counts each model that succeeds, even in a run that fails later.
    builds.node_id like 'model.%'
        and lower(builds.status) = 'success'
        and builds.materialized is distinct from 'ephemeral' as is_metered,
    -- A step whose results are gone is one row with this status.
    builds.status = 'unknown' as is_unknown
from {{ source('raw', 'dbt_cloud_builds') }} as builds
left join {{ source('raw', 'dbt_cloud_runs') }} as runs on runs.run_id = builds.run_id
