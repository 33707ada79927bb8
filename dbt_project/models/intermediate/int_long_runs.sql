{{ config(materialized='table', post_hook='{{ redo_spans(this) }}') }}

select
    coalesce(invocation_id, session_id) as run,
    min(day) as first_day,
    max(day) as last_day
from {{ ref('fct_statement_costs') }}
where node is not null and coalesce(invocation_id, session_id) is not null
group by 1
having max(day) > min(day) + 2
