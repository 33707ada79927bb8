{{ config(materialized='by_day') }}

select
    day, platform, account, relation, column_name, client, principal, node as reader_node,
    entity_type, entity_id, project, workload, stage, cast(sum(statements) as bigint) as reads
from {{ accesses_by_node('read') }}
group by all
