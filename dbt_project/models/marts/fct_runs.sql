{{ config(materialized='by_day') }}

-- A node's runs are in fct_builds.
select runs.*
from {{ all_platforms('runs') }}
left join {{ workloads_of_nodes() }}
    on workloads_of_nodes.day = runs.day and workloads_of_nodes.platform = runs.platform
    and workloads_of_nodes.workload = runs.workload
where {{ in_window('runs.day') }} and billed_node is null
