with billed as (
    select
        day,
        product,
        account,
        region,
        currency,
        sum(cost) as cost,
        sum(list_cost) as list_cost,
        cast(sum(quantity) as double) as quantity,
        bool_and(coalesce(unit, 'hour') = 'hour') as is_in_hours,
        cast(max(per_usd) as double) as per_usd,
        count(distinct used_at) as hours,
        min(arrived_at) as first_arrived_at,
        max(arrived_at) as last_arrived_at
    from {{ ref('int_bigquery__bill_lines') }}
    group by all
),

provisioned as (
    select
        {{ pacific_day('period_start') }} as day,
        {{ reservation_account('reservation_id') }} as account,
        {{ reservation_region('reservation_id') }} as region,
        sum(
            60 * coalesce(slots_assigned, 0)
            + coalesce(period_autoscale_slot_seconds, 60 * autoscale_current_slots, 0)
        ) / 3600e0 as slot_hours
    from {{ source('raw', 'bigquery_reservations') }}
    where {{ overlaps_window('period_start', 'period_start', margin=1) }}
    group by all
),

used as (
    select
        {{ pacific_day('ended_at') }} as day,
        {{ reservation_account('reservation_id') }} as account,
        {{ reservation_region('reservation_id') }} as region,
        sum(slot_ms) / 3600e3 as slot_hours
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }}
        and is_done and reservation_id is not null and statement_type is distinct from 'SCRIPT'
    group by all
)

select
    billed.day,
    billed.product,
    billed.account,
    billed.region,
    billed.currency,
    {{ money('billed.cost') }} as cost,
    {{ money('billed.list_cost') }} as list_cost,
    case
        when billed.product in ('analysis', 'slot_attribution') then billed.quantity
        -- A job pays for its share of the capacity, never for what other tenants left unused.
        when billed.product = 'reservation' and billed.is_in_hours
            then greatest(billed.quantity, coalesce(used.slot_hours, 0))
        when billed.product = 'reservation' and provisioned.slot_hours > 0
            then greatest(provisioned.slot_hours, coalesce(used.slot_hours, 0))
    end as quantity,
    coalesce(used.slot_hours, 0) as used_slot_hours,
    coalesce(billed.per_usd, case when billed.currency = 'USD' then 1e0 end) as per_usd,
    -- A project that moves to another billing account has two currencies that day.
    row_number() over (
        partition by billed.day, billed.product, billed.account, billed.region
        order by billed.quantity desc, billed.currency
    ) = 1 as prices_jobs,
    billed.hours,
    billed.first_arrived_at,
    billed.last_arrived_at
from billed
left join provisioned using (day, account, region)
left join used using (day, account, region)
