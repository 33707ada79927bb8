{#
  Each branch scans for itself, with no shared CTE, so that a reader of one kind of access pays for
  that kind alone.
#}
{{ config(materialized='ephemeral') }}
{% set branches = [
    ('read', 'unnest(list_concat(referenced_tables, referenced_logical_views))', 'jobs.started_at'),
    (
        'write',
        "case when is_export then 'path:' else jobs.written_relation end",
        'case when jobs.rows_written is distinct from 0 then jobs.ended_at end',
    ),
] %}

with tables as (
    {%- for access, relation, moment in branches %}
    select day, account, '{{ access }}' as access, {{ reader_columns() }}, table_name, accessed_at
    from (
        select day, account, job_id as statement_id, {{ relation }} as table_name, {{ moment }} as accessed_at
        from {{ ref('stg_bigquery__jobs') }} as jobs
        where {{ overlaps_window('ended_at', 'ended_at', margin=1) }}
            and is_done and error_reason is null and not is_script
    ) as jobs
    join (
        select * from {{ ref('fct_statement_costs') }} where {{ in_window() }} and platform = 'bigquery'
    ) as costs using (day, account, statement_id)
    where {{ is_named_table('table_name') }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
),

accesses as (select *, {{ whole_table('table_name') }} as relation, 1 as statements from tables)

{{ shape('accesses', 'accesses', 'day account access relation statements accessed_at ' ~ reader_columns()) }}
