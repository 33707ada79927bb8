{{ config(materialized='ephemeral') }}

with workloads as (
    select subject as workload, max_by(name, valid_from) as name
    from {{ ref('stg_databricks__definitions') }}
    where is_all_purpose is not false
    group by subject
)

{{ shape('workloads', 'workloads', 'workload name') }}
