{#
  A pool is the slots of one administration project, region and edition. Google bills it for its
  commitments and baselines at all times, and for autoscaled slots by the second.

  An hour's autoscaled slots are charged to the jobs that caused them, rounding included. A job's
  slot time beyond them ran on the rest of the pool, and pays that rest's average price for the day.
  What is left of the baselines and commitments was idle, or served projects that we do not read.
#}
{{ config(materialized='by_day') }}
{% set pool = 'day, account, region, edition' %}

with lines as (
    select lines.*
    from {{ ref('int_bigquery__bill_lines') }} as lines
    semi join {{ ref('int_bigquery__pools') }} using (day, product, account, region, currency)
    where {{ in_window() }} and product = 'reservation'
),

billed_hours as (
    select
        {{ pool }},
        hour,
        coalesce(sum(quantity) filter (where unit = 'slot hour'), 0) as hours,
        coalesce(sum(quantity) filter (where not is_committed), 0) as payg_hours
    from lines
    group by all
),

billed_days as (
    select
        {{ pool }},
        currency,
        cast(sum(cost) as double) as cost,
        cast(sum(list_cost) as double) as list_cost,
        case when bool_and(unit = 'slot hour') then sum(quantity) end as hours,
        cast(sum(cost) filter (where not is_committed) as double)
            / nullif(sum(quantity) filter (where not is_committed), 0) as payg_price,
        sum(quantity) filter (where is_committed and unit = 'slot hour') as committed_hours,
        bool_or(is_committed) as has_commitment,
        arg_max(sku, (not is_committed, lines.cost, sku)) as payg_sku,
        arg_max(sku, (is_committed, lines.cost, sku)) as prepaid_sku
    from lines
    group by all
),

-- Where the timeline is missing. A baseline leaves no hour unbilled, and comes in steps of 50.
-- A pool that is never quiet may only be autoscaling, so there the timeline's other days set a limit.
billed_baselines as (
    select
        {{ pool }},
        case
            when count(*) <= date_diff('hour', min(hour), max(hour)) then 0
            when min(hours) % 50 = 0 then min(hours)
            when count(*) >= 23 then least(floor(min(hours) / 50) * 50, max(highest_slots))
            else 0
        end as slots,
        -- An hourly bill has 24 lines a day, and one that was added up by day has one.
        count(*) = 1 and sum(hours) % (24 * 50) = 0 as is_one_line,
        case when is_one_line then 24 else count(*) end as span
    from billed_hours
    left join {{ ref('int_bigquery__baselines') }} using (account, region)
    where hours > 0
    group by all
),

seen as (
    select
        day, hour, reservation,
        max(edition) as edition,
        coalesce(sum(used_hours), 0) as used_hours,
        max(baseline_slots) as baseline_slots,
        max(max_slots) as max_slots,
        max(scaled_hours) as scaled_hours
    from (
        select day, hour, reservation, max(edition) as edition, sum(used_hours) as used_hours
        from {{ ref('int_bigquery__job_hours') }}
        where {{ in_window() }}
        group by all
        union all by name
        select
            {{ pacific_day('period_start') }} as day,
            date_trunc('hour', period_start) as hour,
            reservation_id as reservation,
            max(upper(edition)) as edition,
            avg(coalesce(slots_assigned, 0)) as baseline_slots,
            max(autoscale_max_slots) as max_slots,
            sum({{ autoscaled_slot_seconds() }}) / 3600e0 as scaled_hours
        from {{ source('raw', 'bigquery_reservations') }}
        where {{ overlaps_window('period_start', 'period_start', margin=1) }}
        group by all
    ) as both_views
    where {{ in_window() }}
    group by all
),

-- A reservation whose edition is not known, or not on the bill, is in its project's dearest pool.
pools_of_reservations as (
    select
        named.day, reservation, billed_days.account, billed_days.region,
        arg_max(
            billed_days.edition,
            (billed_days.edition is not distinct from named.edition, cost, billed_days.edition)
        ) as edition
    from (select day, reservation, max(edition) as edition from seen group by all) as named
    join billed_days
        on billed_days.day = named.day
        and billed_days.account = {{ reservation_account('reservation') }}
        and billed_days.region = {{ reservation_region('reservation') }}
    group by all
),

reservation_hours as (
    select seen.* exclude (edition), account, region, pools_of_reservations.edition
    from seen
    join pools_of_reservations using (day, reservation)
    union all by name
    select {{ pool }}, min(hour) as hour, {{ unnamed_reservation('account', 'region') }} as reservation,
        0 as used_hours
    from billed_hours
    anti join pools_of_reservations using ({{ pool }})
    group by all
),

timelines as (
    select {{ pool }}, hour, sum(baseline_slots) as baseline_slots, sum(scaled_hours) as scaled_hours
    from reservation_hours
    where baseline_slots is not null
    group by all
),

autoscaled as (
    select
        {{ pool }},
        hour,
        greatest(0, least(payg_hours, case when timelines.baseline_slots > 0 then scaled_hours
            else hours - coalesce(timelines.baseline_slots, that_day.baseline_slots, billed_baselines.slots, 0)
        end)) as hours
    from billed_hours
    left join timelines using ({{ pool }}, hour)
    left join (select {{ pool }}, avg(baseline_slots) as baseline_slots from timelines group by all)
        as that_day using ({{ pool }})
    left join billed_baselines using ({{ pool }})
),

-- The bill says how much slot time all projects used in a region. Ours may be only a part.
regions as (
    select
        day, region,
        greatest(attributed - ours, 0) as unseen_hours,
        -- Within a twentieth, the difference is in how slot time is spread over the hours.
        case when ours < 0.95 * attributed then ours / attributed else 1 end as seen_share
    from (select day, region, sum(used_hours) as ours from reservation_hours group by all) as used
    join (
        select day, region, sum(quantity) as attributed
        from {{ ref('int_bigquery__bill_lines') }}
        where {{ in_window() }} and product = 'slot_attribution'
        group by all
    ) as billed using (day, region)
),

charged as (
    select
        reservation_hours.*,
        case when used_hours > 0 then coalesce(autoscaled.hours, 0) * coalesce(seen_share, 1) * coalesce(
            coalesce(scaled_hours, 0) / nullif(sum(scaled_hours) over same_hour, 0),
            used_hours / sum(used_hours) over same_hour
        ) else 0 end as autoscaled_hours
    from reservation_hours
    left join autoscaled using ({{ pool }}, hour)
    left join regions using (day, region)
    window same_hour as (partition by {{ pool }}, hour)
),

scaled as (
    select charged.*, coalesce(other_hours, 0) as other_hours
    from charged
    left join (
        select
            hour, reservation,
            sum(greatest(jobs.used_hours - autoscaled_hours * scaled_share, 0)) as other_hours
        from (select * from {{ ref('int_bigquery__job_hours') }} where {{ in_window() }}) as jobs
        join charged using (hour, reservation)
        group by all
    ) as others using (hour, reservation)
),

-- The rest of each pool: all that was billed and is not an hour's autoscaled slots with its jobs.
rests as (
    select
        billed_days.*,
        coalesce(billed_days.hours, nullif(provisioned_hours, 0)) as pool_hours,
        pool_hours - charged_hours as rest_hours,
        cost - charged_hours * coalesce(payg_price, 0) as rest_cost,
        -- A job pays for its share of the capacity, never for what others left unused.
        case when rest_hours is not null
            then coalesce(rest_cost / nullif(greatest(rest_hours, other_hours), 0), 0) end as rest_price,
        coalesce(least(1, greatest(0,
            (cost - all_scaled_hours * coalesce(payg_price, 0)) / nullif(rest_cost, 0)
        )), 0) as prepaid_share,
        greatest(rest_hours - other_hours, 0) as unused_hours,
        coalesce(committed_hours / span, case when has_commitment then pool_hours / 24 end, 0)
            as committed_slots,
        billed_baselines.slots / (case when is_one_line then 24 else 1 end) as billed_baseline
    from billed_days
    join (
        select
            {{ pool }},
            sum(autoscaled_hours) as charged_hours,
            sum(other_hours) as other_hours,
            coalesce(sum(baseline_slots + scaled_hours), 0) as provisioned_hours
        from scaled
        group by all
    ) as used using ({{ pool }})
    join (select {{ pool }}, sum(hours) as all_scaled_hours from autoscaled group by all) as billed
        using ({{ pool }})
    left join billed_baselines using ({{ pool }})
),

idle_shares as (
    select day, region, greatest(0, 1 - max(unseen_hours) / nullif(sum(unused_hours), 0)) as idle_share
    from rests
    join regions using (day, region)
    group by all
),

priced as (
    select
        scaled.*,
        rests.* exclude ({{ pool }}),
        -- Unused slots belong to the reservations whose baseline had room.
        greatest(coalesce(baseline_slots, used_hours) - other_hours, 0) + 1e-9 as room,
        autoscaled_hours * coalesce(payg_price, 0) as autoscaled_cost,
        other_hours * rest_price as other_cost
    from scaled
    join rests using ({{ pool }})
)

select
    day,
    hour,
    reservation,
    account,
    region,
    edition,
    currency,
    case when sum(other_cost * prepaid_share - autoscaled_cost) over (partition by day, reservation) > 0
        then prepaid_sku else payg_sku end as sku,
    prepaid_sku,
    cast(baseline_slots as double) as baseline_slots,
    cast(max_slots as bigint) as max_slots,
    cast(coalesce(billed_baseline, 0) as double) as billed_baseline_slots,
    cast(greatest(committed_slots, coalesce(listed_slots, 0)) as double) as committed_slots,
    cast(payg_price as double) as payg_price,
    cast(used_hours as double) as used_hours,
    cast(autoscaled_hours as double) as autoscaled_hours,
    cast(other_hours as double) as other_hours,
    cast(autoscaled_cost + other_cost as double) as used_cost,
    cast(other_cost * prepaid_share as double) as prepaid_cost,
    cast(coalesce(unused_hours * prepaid_share * room / sum(room) over (partition by {{ pool }}), 0) as double)
        as unused_hours,
    cast(coalesce(rest_price, 0) as double) as unused_price,
    cast(coalesce(list_cost / nullif(cost, 0), 1) as double) as list_ratio,
    cast(round(idle_share, 6) as double) as idle_share
from priced
left join idle_shares using (day, region)
-- For a commitment that the bill does not show as one. The view lists only those in force now.
left join (
    select days.day, project_id as account, region, upper(edition) as edition, sum(slot_count) as listed_slots
    from {{ source('raw', 'bigquery_commitments') }}
    join raw.days as days on days.day <= coalesce(snapshot_date + 1, days.day)
    where upper(state) = 'ACTIVE' and {{ in_window('days.day') }}
    group by all
) as commitments using ({{ pool }})
