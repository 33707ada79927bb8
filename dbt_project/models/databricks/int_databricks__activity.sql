{{ config(materialized='ephemeral') }}

-- The bill shows the runs that the timeline does not: pipelines' updates, and jobs' without it.
with activity as (
    select
        day,
        workload,
        case when not bool_or(is_in_timeline) then nullif(count(distinct run_id), 0) end as runs,
        max(size) as size,
        max(size_name) as size_name
    from {{ ref('int_databricks__priced_usage') }}
    where {{ in_window() }}
    group by day, workload
)

{{ shape('activity', 'activity', 'day workload runs size size_name') }}
