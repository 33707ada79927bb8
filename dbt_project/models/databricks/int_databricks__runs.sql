{{ config(materialized='ephemeral') }}

with runs as (
    select
        *,
        'USD' as currency,
        'databricks:' || account || '/' || job_id as job,
        all_purpose_cluster as resource
    from {{ ref('fct_databricks_job_runs') }}
    where {{ in_window() }}
)

{{ shape('runs', 'runs', '
    day account workload run_id job resource started_at ended_at is_failed currency cost size size_name
') }}
