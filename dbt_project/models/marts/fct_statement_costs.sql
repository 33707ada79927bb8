{{ config(materialized='view', tags=['by_day']) }}

select
    day,
    {%- for column in owner_columns() %}
    {{ {'stage': statement_stage() ~ ' as stage'}.get(column) or owner_column(column, 'statements') }},
    {%- endfor %}
    statement_id, invocation_id, session_id, node_hint, statement_type, written_relation, query_digest,
    submitted_at, started_at, ended_at, is_failed, usage_ms, bytes, rows_written,
    quantity, cost, list_cost, prepaid_cost
from {{ ref('int_statements') }} as statements
left join {{ ref('int_run_stages') }} as stages using (day, run_id)
left join {{ ref('int_spenders') }} as spenders using (day, spender_id)
