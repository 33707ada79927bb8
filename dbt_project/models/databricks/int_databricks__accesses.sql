{{ config(materialized='ephemeral') }}

with lineage as (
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

statements as (
    select distinct statement_id, {{ reader_columns() }}
    from {{ ref('fct_statement_costs') }}
    where {{ in_window(margin=1) }} and platform = 'databricks'
        and statement_id in (select statement_id from lineage)
),

events as (
    select *, 'read' as access, source_table_full_name as relation from lineage
    union all
    select *, 'write', target_table_full_name from lineage where column_name is null
),

accesses as (
    select
        day, account, access, lower(relation) as relation, column_name,
        coalesce(client, lower(entity_type)) as client, coalesce(principal, created_by) as principal,
        project, node, target, entity_type, entity_id,
        count(distinct coalesce(statement_id, record_id)) as statements
    from events
    left join statements using (statement_id)
    where relation is not null
    group by all
)

{{ shape('accesses', 'accesses', '
    day account access relation column_name client principal project node target entity_type
    entity_id statements
') }}
