{{ config(materialized='view') }}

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
    coalesce(warehouse_id, cluster_id, dlt_pipeline_id, app_name, endpoint_name) as resource,
    run_as as principal,
    'databricks:' || workspace_id || '/' || job_id as job
from {{ source('raw', 'databricks_usage') }}
