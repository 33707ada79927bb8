{{ config(materialized='table', post_hook="{{ redo_days_that_use('run_name', {
    'int_databricks__priced_usage': ['workload_name'],
}) }}") }}

-- A saved job keeps its id from run to run. These names have a new one each time.
select account, job_name as run_name
from {{ ref('stg_databricks__usage') }}
where subject like 'job:%' and job_name is not null
group by account, job_name
having count(distinct job_id) >= greatest(2, count(distinct run_id))
