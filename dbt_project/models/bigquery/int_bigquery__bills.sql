{{ config(materialized='ephemeral') }}

with bills as (
    select
        day,
        currency,
        sum(cost) as bill,
        max(per_usd) as per_usd,
        -- The day on which the clocks go forward has 23.
        bit_count(bit_or(hour_bits)) >= 23 as has_every_hour,
        min(first_arrived_at) as first_arrived_on,
        max(last_arrived_at) as last_arrived_on
    from {{ ref('int_bigquery__bill_lines') }}
    group by all
)

{{ shape('bills', 'bills', '
    day currency bill per_usd has_every_hour first_arrived_on last_arrived_on
') }}
