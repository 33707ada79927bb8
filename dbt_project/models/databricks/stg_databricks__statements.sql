{{ config(materialized='view') }}

with parsed as (
    select
        *,
        {{ dbt_comment('dbt_comment') }} as stamp,
        {{ epoch_ms('end_time') }} as end_ms,
        -- dbt-databricks 1.11.0 wrote its tags without the prefix.
        {%- for tag in ['model_name', 'materialized', 'core_version'] %}
        coalesce(query_tags['@@dbt_{{ tag }}'], query_tags['dbt_{{ tag }}']) as dbt_{{ tag }},
        {%- endfor %}
        coalesce(query_tags['app'], client_application) as declared_application
    from {{ source('raw', 'databricks_queries') }}
    where warehouse_id is not null and end_time is not null
)

select
    statement_id,
    session_id,
    workspace_id as account,
    warehouse_id as resource,
    executed_by as principal,
    start_time as submitted_at,
    end_time as ended_at,
    -- Waiting and compiling come first, and use no share of the warehouse.
    least(end_ms, greatest(
        end_ms - coalesce(execution_duration_ms, 0), {{ epoch_ms('start_time') }}
    )) as start_ms,
    end_ms,
    statement_type,
    coalesce(upper(execution_status) != 'FINISHED', false) as is_failed,
    read_bytes,
    written_rows,
    case when stamp.app = 'dbt' then stamp.node_id end as node_id,
    dbt_model_name as node_tag,
    -- A freshness check is tagged with its source table's name, which a model may have too.
    dbt_core_version is not null and dbt_model_name is not null and dbt_materialized is null
        as is_freshness_check,
    coalesce(
        dbt_materialized in ('materialized_view', 'streaming_table')
            or upper(statement_type) = 'REFRESH',
        false
    ) as runs_elsewhere,
    {{ tag_text('query_tags') }} as own_tags,
    job_id,
    case when stamp.app = 'dbt' then stamp.target_name end as target,
    case when stamp.app = 'dbt' then stamp.invocation_id end as invocation_id,
    coalesce(query_tags['job'], 'databricks:' || workspace_id || '/' || job_id) as job,
    case
        when stamp.app = 'dbt' or client_application = 'Databricks Dbt'
            or dbt_core_version is not null then 'dbt'
        else declared_application
    end as application
from parsed
