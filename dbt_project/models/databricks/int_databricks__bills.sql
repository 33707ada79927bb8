{{ config(materialized='ephemeral') }}

with bills as (
    select
        day,
        'USD' as currency,
        sum(cost) as bill,
        min(first_arrived_on) as first_arrived_on,
        max(last_arrived_on) as last_arrived_on
    from {{ ref('int_databricks__priced_usage') }}
    group by day
)

{{ shape('bills', 'bills', 'day currency bill first_arrived_on last_arrived_on') }}
