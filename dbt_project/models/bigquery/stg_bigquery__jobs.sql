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
            when labels['airflow-dag'] is not null then 'Airflow'
            when starts_with(job_id, 'materialized_view_refresh') then 'Automatic refreshes'
            else {{ job_label('app') }}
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
    coalesce(statement_type = 'EXPORT_DATA' or upper(job_type) = 'EXTRACT', false) as is_export,
    error_reason,
    coalesce(cache_hit, false) as is_cached,
    total_bytes_billed as bytes_billed,
    total_bytes_processed as bytes_processed,
    total_slot_ms as slot_ms,
    case when coalesce(inserted_rows, updated_rows, deleted_rows) is not null
        then coalesce(inserted_rows, 0) + coalesce(updated_rows, 0) + coalesce(deleted_rows, 0)
    end as rows_written,
    -- The shared pool for loads and extracts is free, and no reservation.
    nullif(reservation_id, 'default-pipeline') as reservation_id,
    case when reservation_id is distinct from 'default-pipeline' then upper(edition) end as edition,
    -- Null where the input cannot tell: JSON leaves out a column that is null.
    parsed.reservation_id is not null or has_reservation_column as has_reservation_column,
    ml_model_type,
    case when {{ is_named_table('destination_table') }} then {{ whole_table('destination_table') }}
        else lower(replace(refreshed_view, ':', '.')) end as written_relation,
    referenced_tables,
    referenced_logical_views,
    query_hash,
    -- A script's statement can read variables, whose values are not in its text.
    case when parent_job_id is null then query_digest end as query_digest,
    case when stamp.app = 'dbt' then stamp.node_id end as node_id,
    {{ job_label('node_id') }} as node_label,
    case when stamp.app = 'dbt' then stamp.target_name else {{ job_label('target_name') }} end as target,
    coalesce(labels['dbt_invocation_id'], stamp.invocation_id) as invocation_id,
    labels['job'] as job,
    -- Most jobs have no label but dbt's own, and need not be turned into text.
    case when cardinality(labels) > cast(labels['dbt_invocation_id'] is not null as integer)
        then {{ tag_text('labels') }} end as tags,
    coalesce(
        'Airflow DAG ' || labels['airflow-dag'] || coalesce(', task ' || labels['airflow-task'], ''),
        'Looker Studio report ' || labels['looker_studio_report_id']
    ) as origin,
    case when stamp.app = 'dbt' then 'dbt' else declared_application end as application
from parsed
