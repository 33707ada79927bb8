{{ config(materialized='ephemeral') }}

with jobs as (
    select
        'databricks:' || workspace_id || '/' || job_id as job,
        name,
        cron,
        delete_time is null and paused is not true as is_active,
        row_number() over (partition by workspace_id, job_id order by change_time desc) as age
    from {{ source('raw', 'databricks_jobs') }}
)

{{ shape('jobs', 'jobs where age = 1', 'job name cron is_active') }}
