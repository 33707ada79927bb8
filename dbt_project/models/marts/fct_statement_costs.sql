{{ config(materialized='by_day') }}

with statements as (
    select * from {{ ref('int_bigquery__statements') }}
    union all
    select * from {{ ref('int_databricks__statements') }}
),

-- Not read from `statements`: a second reader would make DuckDB hold all of its rows.
principals as (
    select principal, declared_application as application from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('submitted_at', 'ended_at', margin=2) }} or ended_at is null
    union
    select principal, declared_application from {{ ref('stg_databricks__statements') }}
    where {{ overlaps_window('submitted_at', 'ended_at') }}
),

clients as (
    select principals.principal, principals.application, min_by(client, priority) as client
    from principals
    join {{ source('settings', 'client_rules') }} as rules
        on lower(coalesce(principals.principal, '')) like rules.principal escape '!'
        and lower(coalesce(principals.application, '')) like rules.application escape '!'
    group by all
),

cloud_jobs as (
    select invocation_id, max(job) as job
    from {{ ref('stg_dbt_cloud__builds') }}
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
        when clients.client is not null then clients.client
        when named.application is not null then named.application
        when platform = 'databricks' or named.principal is null then 'other'
        when named.principal like '%.gserviceaccount.com' then 'service accounts'
        else 'people'
    end as client,
    named.principal,
    project,
    node,
    split_part(node, '.', 1) as node_type,
    target,
    coalesce(cloud_jobs.job, named.job) as job,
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
    quantity,
    {{ money('cost') }} as cost,
    {{ money('list_cost') }} as list_cost
from named
left join clients
    on clients.principal is not distinct from named.principal
    and clients.application is not distinct from named.application
left join cloud_jobs on cloud_jobs.invocation_id = named.invocation_id
