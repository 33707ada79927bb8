{{ config(materialized='ephemeral') }}
{% set event = 'workspace_id as account, statement_id, record_id, created_by, entity_type, entity_id' %}

with tables as (
    select
        *,
        coalesce(job_run_id, case when entity_type in ('JOB', 'PIPELINE') then entity_run_id end)
            as run_id,
        case
            when entity_type = 'PIPELINE' then 'pipeline:' || entity_id
            when job_id is not null or entity_type = 'JOB' then 'job:' || coalesce(job_id, entity_id)
            when entity_type = 'NOTEBOOK' then 'notebook:' || entity_id
            when entity_type like '%DASHBOARD%' then 'dashboard:' || entity_id
        end as entity
    from {{ source('raw', 'databricks_table_lineage') }}
    where {{ overlaps_window('event_time', 'event_time') }}
),

-- Which files were read or written is not kept: nobody can tell who else uses them.
events as (
    {%- for access, side in [('read', 'source'), ('write', 'target')] %}
    select
        event_time, {{ event }}, run_id, entity, '{{ access }}' as access,
        coalesce({{ side }}_table_full_name, case when {{ side }}_type = 'PATH' then 'path:' end)
            as relation,
        cast(null as string) as column_name
    from tables
    union all
    {%- endfor %}
    select event_time, {{ event }}, null, null, 'read', source_table_full_name, lower(source_column_name)
    from {{ source('raw', 'databricks_column_lineage') }}
    where {{ overlaps_window('event_time', 'event_time') }}
),

statements as (
    select distinct statement_id, {{ reader_columns() }}
    from {{ ref('fct_statement_costs') }}
    where {{ in_window(margin=1) }} and platform = 'databricks'
        and statement_id in (select statement_id from events)
),

-- A one-time run goes by its name, which the bill or the timeline of runs has.
runs as (
    select account, run_id, max(workload) as run_workload
    from (
        select account, run_id, workload from {{ ref('int_databricks__priced_usage') }}
        where {{ in_window(margin=1) }} and run_id is not null
        union all
        select account, run_id, workload from {{ ref('fct_databricks_job_runs') }}
        where {{ in_window(margin=2) }} and all_purpose_cluster is not null
    ) as named
    group by account, run_id
),

accesses as (
    select
        cast(event_time as date) as day, account, access, lower(relation) as relation, column_name,
        coalesce(client, lower(entity_type)) as client, coalesce(principal, created_by) as principal,
        project, node, target, entity_type, entity_id,
        coalesce(node, run_workload, entity, statements.workload) as workload, stage,
        case when column_name is null then event_time end as accessed_at,
        count(distinct coalesce(statement_id, record_id)) as statements
    from events
    left join statements using (statement_id)
    left join runs using (account, run_id)
    where relation is not null
    group by all
)

{{ shape('accesses', 'accesses', '
    day account access relation column_name client principal project node target workload stage
    entity_type entity_id accessed_at statements
') }}
