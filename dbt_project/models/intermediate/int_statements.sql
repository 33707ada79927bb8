with statements as (
    select
        *,
        -- dbt builds `orders__dbt_tmp` on its way to `orders`.
        split_part(written_relation, '__dbt_', 1) as written
    from {{ all_platforms('statements') }}
),

scheduled as (
    select invocation_id, max(job) as job from {{ all_platforms('invocations') }} group by all
),

-- A node is named by the comment, label or tag. Failing that, it is the one whose table dbt wrote,
-- in production's schema or in another.
named as (
    select
        statements.*,
        coalesce(by_hint.project, by_relation.project, by_table.project) as project,
        coalesce(
            case when statements.hint_kind = 'id' then statements.node_hint end,
            by_hint.node, by_relation.node, by_table.node
        ) as node,
        coalesce(by_hint.relation, by_relation.relation, by_table.relation) as node_relation,
        coalesce(by_hint.runs_elsewhere, by_relation.runs_elsewhere, by_table.runs_elsewhere)
            as node_runs_elsewhere
    from statements
    left join {{ ref('int_node_names') }} as by_hint
        on by_hint.platform = statements.platform and by_hint.hint_kind = statements.hint_kind
        -- A freshness check is tagged with its source's name, which a model may have too.
        and by_hint.node_hint = case when is_freshness_check is not true then statements.node_hint end
    left join (select * from {{ ref('int_node_names') }} where hint_kind = 'relation') as by_relation
        on by_relation.platform = statements.platform
        and by_relation.node_hint = case when by_hint.node is null and (
            statements.node_hint is null or statements.hint_kind != 'id'
        ) then written end
        and (application = 'dbt' or by_relation.refreshes_itself)
    left join (select * from {{ ref('int_node_names') }} where hint_kind = 'table') as by_table
        on by_table.platform = statements.platform
        and by_table.node_hint = case
            when application = 'dbt' and statements.node_hint is null and by_relation.node is null
            then {{ table_name('written') }}
        end
),

owned as (
    select
        day,
        {{ spender_columns(
            job='coalesce(scheduled.job, named.job)',
            application="case when node is not null then 'dbt' else application end",
            is_freshness_check="coalesce(is_freshness_check or node like 'source.%', false)",
            runs_elsewhere='coalesce(runs_elsewhere or node_runs_elsewhere, false)',
        ) }},
        statement_id, invocation_id, session_id, statement_type, query_digest,
        case when is_freshness_check is not true then node_hint end as node_hint,
        written as written_relation,
        -- Null if it wrote nothing, or some other table, as a hook may.
        case
            when written = node_relation then true
            when contains({{ table_name('written') }}, {{ table_name('node_relation') }}) then false
        end as wrote_production,
        submitted_at, started_at, ended_at, is_failed, usage_ms, bytes, rows_written,
        quantity, cost, list_cost, prepaid_cost
    from named
    left join scheduled using (invocation_id)
)

select
    *,
    {{ row_hash(spender_names()) }} as spender_id,
    case when application = 'dbt'
        then {{ row_hash(['platform', 'coalesce(invocation_id, session_id, statement_id)']) }}
    end as run_id
from owned
