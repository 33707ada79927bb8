{{ config(materialized='ephemeral') }}

with jobs as (
    select *, 'dbt_cloud:' || job_id as job, target_name as target, execute_steps as commands
    from {{ source('raw', 'dbt_cloud_jobs') }}
)

{{ shape('jobs', 'jobs', 'job name job_type target cron commands is_active') }}
