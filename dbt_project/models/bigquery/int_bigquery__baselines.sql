{{ config(materialized='table', post_hook="{{ redo_days_that_use('account', {'fct_bigquery_slots': ['account']}) }}") }}

select
    {{ reservation_account('reservation_id') }} as account,
    {{ reservation_region('reservation_id') }} as region,
    sum(slots) as highest_slots
from (
    select reservation_id, max(slots_assigned) as slots
    from {{ source('raw', 'bigquery_reservations') }}
    group by all
) as reservations
group by all
