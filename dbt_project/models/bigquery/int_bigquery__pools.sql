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

reserved as (
    select
        {{ pacific_day('period_start') }} as day,
        reservation_id,
        60 * coalesce(slots_assigned, 0)
            + coalesce(period_autoscale_slot_seconds, 60 * autoscale_current_slots, 0)
            as provisioned_seconds,
        0 as slot_ms
    from {{ source('raw', 'bigquery_reservations') }}
    where {{ overlaps_window('period_start', 'period_start', margin=1) }}
    union all
    select day, reservation_id, 0, slot_ms
    from {{ ref('stg_bigquery__jobs') }}
    where {{ overlaps_window('ended_at', 'ended_at', margin=1) }}
        and is_done and reservation_id is not null and not is_script
    union all
    select day, {{ unnamed_reservation('admin', 'region') }}, 0, slot_ms
    from {{ ref('int_bigquery__unnamed_slots') }}
    where {{ in_window() }}
),

slots as (
    select
        day,
        {{ reservation_account('reservation_id') }} as account,
        {{ reservation_region('reservation_id') }} as region,
        sum(provisioned_seconds) / 3600e0 as provisioned_hours,
        sum(slot_ms) / 3600e3 as used_hours
    from (
        select day, reservation_id, sum(provisioned_seconds) as provisioned_seconds, sum(slot_ms) as slot_ms
        from reserved
        group by all
    ) as reservations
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
            then greatest(billed.quantity, coalesce(slots.used_hours, 0))
        when billed.product = 'reservation' and slots.provisioned_hours > 0
            then greatest(slots.provisioned_hours, coalesce(slots.used_hours, 0))
    end as quantity,
    coalesce(slots.used_hours, 0) as used_slot_hours,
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
left join slots using (day, account, region)
