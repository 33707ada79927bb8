{{ config(materialized='ephemeral') }}

with invocations as (
    select distinct invocation_id, job from {{ ref('stg_dbt_cloud__builds') }}
)

{{ shape('invocations', 'invocations', 'invocation_id job') }}
