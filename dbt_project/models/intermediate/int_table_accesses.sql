with bigquery_jobs as (
    select account, job_id as statement_id, referenced_tables, destination_table
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }}
        and is_done and error_reason is null and statement_type is distinct from 'SCRIPT'
),

bigquery_tables as (
    select day, account, client, principal, project, node, target, referenced_tables, destination_table
    from {{ ref('fct_statement_costs') }}
    join bigquery_jobs using (account, statement_id)
    where {{ in_window() }} and platform = 'bigquery'
),

bigquery_accesses as (
    select
        day, account, client, principal, project, node, target, 'read' as access,
        {{ each_of('referenced_tables') }} as relation
    from bigquery_tables
    union all
    select day, account, client, principal, project, node, target, 'write', destination_table
    from bigquery_tables
    where destination_table is not null
),

lineage as (
    {%- for table, column in [('table', 'cast(null as string)'), ('column', 'source_column_name')] %}
    select
        cast(event_time as date) as day, workspace_id as account, statement_id, record_id,
        created_by, entity_type, entity_id, source_table_full_name, target_table_full_name,
        lower({{ column }}) as column_name
    from {{ source('raw', 'databricks_' ~ table ~ '_lineage') }}
    where {{ overlaps_window('event_time', 'event_time') }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
),

databricks_statements as (
    select distinct statement_id, client, principal, project, node, target
    from {{ ref('fct_statement_costs') }}
    where {{ in_window(margin=1) }} and platform = 'databricks'
        and statement_id in (select statement_id from lineage)
),

databricks_accesses as (
    select *, 'read' as access, source_table_full_name as relation from lineage
    union all
    select *, 'write', target_table_full_name from lineage where column_name is null
)

select
    day, 'bigquery' as platform, account, access, lower(relation) as relation,
    cast(null as string) as column_name, client, principal, project, node, target,
    cast(null as string) as entity_type, cast(null as string) as entity_id, count(*) as statements
from bigquery_accesses
-- Datasets that begin with an underscore hold cached results and scripts' temporary tables.
where substring(split_part(relation, '.', -2), 1, 1) != '_'
group by all
union all
select
    day, 'databricks', account, access, lower(relation),
    column_name, coalesce(client, lower(entity_type)), coalesce(principal, created_by),
    project, node, target, entity_type, entity_id,
    count(distinct coalesce(statement_id, record_id))
from databricks_accesses
left join databricks_statements using (statement_id)
where relation is not null
group by all
