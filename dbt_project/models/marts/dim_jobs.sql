select
    'dbt_cloud:' || job_id as job,
    name,
    'dbt_cloud' as scheduler,
    job_type,
    target_name as target,
    cron,
    execute_steps as commands,
    is_active
from {{ source('raw', 'dbt_cloud_jobs') }}
union all
select
    'databricks:' || workspace_id || '/' || job_id, name, 'databricks', null, null, null, null,
    delete_time is null
from {{ source('raw', 'databricks_jobs') }}
qualify row_number() over (partition by workspace_id, job_id order by change_time desc) = 1
