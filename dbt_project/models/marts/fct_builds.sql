{{ config(materialized='by_day') }}

with statements as (
    select * from {{ ref('fct_statement_costs') }}
    where {{ in_window(margin=2) }} and node is not null
    union all
    select far.*
    from {{ ref('fct_statement_costs') }} as far
    join (
        select run from {{ ref('int_long_runs') }}
        where last_day >= {{ first_day() }} and first_day <= {{ last_day() }}
    ) as long_runs on coalesce(far.invocation_id, far.session_id) = long_runs.run
    where not {{ in_window(margin=2) }} and node is not null
),

-- Redacted text hides the invocation, but a readable statement of the same session may show it.
sessions as (
    select session_id, max(invocation_id) as invocation_id
    from statements
    where session_id in (select session_id from statements where invocation_id is null)
    group by all
),

builds as (
    select
        min(day) as day,
        {%- for column in owner_columns() %}
        {{ column if column in ('platform', 'node') else 'max(' ~ column ~ ') as ' ~ column }},
        {%- endfor %}
        coalesce(statements.invocation_id, sessions.invocation_id, session_id, statement_id)
            as invocation_id,
        min(started_at) as started_at,
        max(ended_at) as ended_at,
        count(*) as statements,
        bool_or(is_failed) as is_failed,
        cast(sum(usage_ms) as bigint) as usage_ms,
        cast(sum(bytes) as bigint) as bytes,
        cast(sum(rows_written) as bigint) as rows_written,
        {{ money('case when max(gap) is null then sum(cost) end') }} as cost,
        {{ money('case when max(gap) is null then sum(list_cost) end') }} as list_cost
    from statements
    left join sessions using (session_id)
    group by all
)

select * from builds where {{ in_window() }}
