{{ config(materialized='by_day') }}

with statements as (
    select * from {{ all_platforms('statements') }}
),

principals as (
    select distinct principal, application from statements
),

clients as (
    select principals.principal, principals.application, min_by(client, priority) as client
    from principals
    join {{ source('settings', 'client_rules') }} as rules
        on lower(coalesce(principals.principal, '')) like rules.principal escape '!'
        and lower(coalesce(principals.application, '')) like rules.application escape '!'
    group by all
),

scheduled as (
    select invocation_id, max(job) as job
    from {{ all_platforms('invocations') }}
    group by all
),

named as (
    select
        statements.*,
        names.project,
        case when statements.hint_kind = 'id' then statements.node_hint else names.node end as node
    from statements
    left join {{ ref('int_node_names') }} as names using (platform, hint_kind, node_hint)
)

select
    day,
    platform,
    account,
    product,
    resource,
    case
        when named.application = 'dbt' or node is not null then 'dbt'
        else coalesce(clients.client, named.application, default_client, 'other')
    end as client,
    named.principal,
    project,
    node,
    split_part(node, '.', 1) as node_type,
    target,
    coalesce(scheduled.job, named.job) as job,
    currency,
    basis,
    is_estimate,
    gap,
    statement_id,
    named.invocation_id,
    session_id,
    node_hint,
    statement_type,
    submitted_at,
    started_at,
    ended_at,
    is_failed,
    usage_ms,
    bytes,
    rows_written,
    unit,
    quantity,
    {{ money('cost') }} as cost,
    {{ money('list_cost') }} as list_cost
from named
left join clients
    on clients.principal is not distinct from named.principal
    and clients.application is not distinct from named.application
left join scheduled on scheduled.invocation_id = named.invocation_id
