{#
  Each branch scans for itself, with no shared CTE, so that a reader of one kind of access pays for
  that kind alone.
#}
{{ config(materialized='ephemeral') }}

with tables as (
    {%- for access, column in [('read', 'referenced_tables'), ('write', 'destination_table')] %}
    select
        day, account, '{{ access }}' as access, {{ reader_columns() }},
        {{ each_of(column) if access == 'read' else column }} as table_name
    from {{ ref('fct_statement_costs') }}
    join (
        select account, job_id as statement_id, {{ column }}
        from {{ ref('stg_bigquery__jobs') }}
        where {{ overlaps_window('ended_at', 'ended_at', margin=1) }} and {{ column }} is not null
            and is_done and error_reason is null and not is_script
    ) as jobs using (account, statement_id)
    where {{ in_window() }} and platform = 'bigquery'
    {{ 'union all' if not loop.last }}
    {%- endfor %}
),

accesses as (
    select *, lower(table_name) as relation, 1 as statements
    from tables
    -- Datasets that begin with an underscore hold cached results and scripts' temporary tables.
    where case when contains(table_name, '._')
        then left(split_part(table_name, '.', -2), 1) != '_' else table_name is not null end
)

{{ shape('accesses', 'accesses', 'day account access relation statements ' ~ reader_columns()) }}
