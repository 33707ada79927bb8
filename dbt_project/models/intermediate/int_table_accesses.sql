{#
  Each branch scans for itself, with no shared CTE, so that a reader of one kind of access pays for
  that kind alone.
#}
{{ config(materialized='ephemeral') }}
{% set reader = 'client, principal, project, node, target' %}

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

databricks_statements as (
    select distinct statement_id, {{ reader }}
    from {{ ref('fct_statement_costs') }}
    where {{ in_window(margin=1) }} and platform = 'databricks'
        and statement_id in (select statement_id from lineage)
),

databricks_accesses as (
    select *, 'read' as access, source_table_full_name as relation from lineage
    union all
    select *, 'write', target_table_full_name from lineage where column_name is null
)

{% for access, column in [('read', 'referenced_tables'), ('write', 'destination_table')] -%}
select
    day, platform, account, '{{ access }}' as access, lower(relation) as relation,
    cast(null as string) as column_name, {{ reader }},
    cast(null as string) as entity_type, cast(null as string) as entity_id, 1 as statements
from (
    select
        day, platform, account, {{ reader }},
        {{ each_of(column) if access == 'read' else column }} as relation
    from {{ ref('fct_statement_costs') }}
    join (
        select account, job_id as statement_id, {{ column }}
        from {{ ref('stg_bigquery__jobs') }}
        where {{ overlaps_window('ended_at', 'ended_at', margin=1) }} and {{ column }} is not null
            and is_done and error_reason is null and not is_script
    ) as jobs using (account, statement_id)
    where {{ in_window() }} and platform = 'bigquery'
) as tables
-- Datasets that begin with an underscore hold cached results and scripts' temporary tables.
where case when contains(relation, '._')
    then left(split_part(relation, '.', -2), 1) != '_' else relation is not null end
union all
{% endfor -%}
select
    day, 'databricks', account, access, lower(relation),
    column_name, coalesce(client, lower(entity_type)), coalesce(principal, created_by),
    project, node, target, entity_type, entity_id,
    count(distinct coalesce(statement_id, record_id))
from databricks_accesses
left join databricks_statements using (statement_id)
where relation is not null
group by all
