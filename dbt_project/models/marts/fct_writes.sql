{{ config(materialized='by_day') }}

select
    day, platform, relation, project, node, target, client, workload, stage,
    cast(sum(statements) as bigint) as writes,
    {{ sorted_list_of('accessed_at') }} as written_at
from {{ accesses_by_node('write') }}
group by all
