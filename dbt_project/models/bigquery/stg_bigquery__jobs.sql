{{ config(materialized='view') }}

with parsed as (
    select
        *,
        {{ dbt_comment('dbt_comment') }} as stamp,
        case
            when labels['dbt_invocation_id'] is not null then 'dbt'
            when labels['requestor'] = 'looker_studio' then 'Looker Studio'
            when coalesce(labels['looker-context-user_id'], labels['looker-context-history_id'])
                is not null then 'Looker'
            when labels['sheets_trigger'] is not null then 'Connected Sheets'
            when labels['data_source_id'] = 'scheduled_query' then 'Scheduled queries'
            else labels['app']
        end as declared_application
    from {{ source('raw', 'bigquery_jobs') }}
)

select
    job_id,
    parent_job_id,
    project_id as account,
    region,
    user_email as principal,
    creation_time as submitted_at,
    coalesce(start_time, creation_time) as started_at,
    end_time as ended_at,
    {{ pacific_day('end_time') }} as day,
    upper(state) = 'DONE' as is_done,
    -- Background work has no type, and may be billed.
    coalesce(upper(job_type) = 'QUERY', total_bytes_billed > 0, false) as is_query,
    statement_type,
    statement_type is not distinct from 'SCRIPT' as is_script,
    error_reason,
    coalesce(cache_hit, false) as is_cached,
    total_bytes_billed as bytes_billed,
    total_slot_ms as slot_ms,
    -- The shared pool for loads and extracts is free, and no reservation.
    nullif(reservation_id, 'default-pipeline') as reservation_id,
    case when reservation_id is distinct from 'default-pipeline' then upper(edition) end as edition,
    -- Null where the input cannot tell: JSON leaves out a column that is null.
    reservation_id is not null or has_reservation_column as has_reservation_column,
    ml_model_type,
    destination_table,
    referenced_tables,
    case when stamp.app = 'dbt' then stamp.node_id end as node_id,
    labels['node_id'] as node_label,
    case when stamp.app = 'dbt' then stamp.target_name else labels['target_name'] end as target,
    coalesce(labels['dbt_invocation_id'], stamp.invocation_id) as invocation_id,
    labels['job'] as job,
    declared_application,
    case when stamp.app = 'dbt' then 'dbt' else declared_application end as application
from parsed
