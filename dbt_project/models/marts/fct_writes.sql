{{ config(materialized='by_day') }}

select
    day, platform, relation, project, node, target, client,
    cast(sum(statements) as bigint) as writes
from {{ all_platforms('accesses') }}
where {{ in_window() }} and access = 'write'
group by all
