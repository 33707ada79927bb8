{{ config(materialized='view') }}

select
    statements.*,
    coalesce(statements.invocation_id, hidden.invocation_id, statements.session_id, statement_id)
        as run
from {{ ref('fct_statement_costs') }} as statements
left join {{ ref('int_hidden_invocations') }} as hidden
    on hidden.day = statements.day and hidden.session_id = statements.session_id
where node is not null
