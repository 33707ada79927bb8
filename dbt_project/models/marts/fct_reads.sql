{{ config(materialized='by_day') }}

select
    day, platform, account, relation, column_name, client, principal, node as reader_node,
    entity_type, entity_id, cast(sum(statements) as bigint) as reads
from {{ all_platforms('accesses') }}
where {{ in_window() }} and access = 'read'
group by all
