{{ config(materialized='view') }}

{% set table_name %}
    lower(case when contains(uc_table_name, '.') then uc_table_name
        else uc_table_catalog || '.' || uc_table_schema || '.' || uc_table_name end)
{%- endset %}

-- A correction is a retraction and a restatement beside the original: all three are summed.
select
    usage_date as day,
    usage_start_time as used_at,
    ingestion_date as arrived_on,
    workspace_id as account,
    upper(billing_origin_product) as product,
    upper(sku_name) as sku,
    upper(cloud) as cloud,
    upper(usage_unit) as unit,
    cast(usage_quantity as decimal(24, 10)) as quantity,
    warehouse_id,
    cluster_id,
    job_id,
    job_name,
    dlt_pipeline_id as pipeline_id,
    case when dlt_pipeline_id is null then job_run_id else dlt_update_id end as run_id,
    -- A classic pipeline and a job have a cluster too, which is not what anyone calls them.
    coalesce(
        'pipeline:' || dlt_pipeline_id, 'job:' || job_id, 'warehouse:' || warehouse_id,
        'cluster:' || cluster_id, 'endpoint:' || endpoint_name, 'app:' || app_name,
        'notebook:' || notebook_id, 'table:' || {{ table_name }},
        'product:' || lower(coalesce(billing_origin_product, 'other'))
    ) as subject,
    case
        when dlt_pipeline_id is not null then {{ table_name }}
        when job_id is not null then job_name
        when cluster_id is null then notebook_path
    end as billed_name,
    -- The pipeline behind a materialized view or streaming table names it.
    case when dlt_pipeline_id is not null then {{ table_name }} end as written_relation,
    node_type,
    custom_tags,
    coalesce(warehouse_id, cluster_id, dlt_pipeline_id, app_name, endpoint_name) as resource,
    run_as as principal,
    'databricks:' || workspace_id || '/' || job_id as job
from {{ source('raw', 'databricks_usage') }}
