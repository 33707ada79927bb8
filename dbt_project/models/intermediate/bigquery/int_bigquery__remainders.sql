{{ config(materialized='ephemeral') }}

with pools as (
    select * from {{ ref('int_bigquery__pools') }} where {{ in_window() }}
),

charged as (
    select
        day,
        product,
        currency,
        case when product = 'reservation' then {{ reservation_account('resource') }}
            else account end as account,
        case when product = 'reservation' then {{ reservation_region('resource') }}
            else resource end as region,
        sum(cost) as cost,
        sum(list_cost) as list_cost,
        sum(quantity) as quantity
    from {{ ref('int_daily_statement_costs') }}
    where {{ in_window() }} and platform = 'bigquery' and not is_estimate
    group by all
),

-- Slots that our jobs did not use were idle, or served tenants whose jobs we cannot see. Only the
-- bill's attribution rows tell the two apart.
idle_shares as (
    select
        day,
        region,
        greatest(0, least(1, (capacity - attributed) / (capacity - ours))) as idle_share
    from (
        select
            day,
            region,
            sum(quantity) filter (where product = 'reservation') as capacity,
            sum(used_slot_hours) filter (where product = 'reservation') as ours,
            sum(quantity) filter (where product = 'slot_attribution') as attributed
        from pools
        group by all
    ) as regions
    where capacity > ours and attributed is not null
),

left_over as (
    select
        day,
        account,
        replace(product, 'slot_attribution', 'other') as product,
        region,
        currency,
        {{ money('pools.cost - coalesce(charged.cost, 0)') }} as cost,
        {{ money('pools.list_cost - coalesce(charged.list_cost, 0)') }} as list_cost,
        pools.quantity - coalesce(charged.quantity, 0) as quantity,
        case when product = 'reservation' then round(coalesce(idle_share, 0), 6) else 0 end
            as idle_share
    from pools
    left join charged using (day, product, account, region, currency)
    left join idle_shares using (day, region)
),

split as (
    select
        *,
        {{ money('cost * idle_share') }} as idle_cost,
        {{ money('list_cost * idle_share') }} as idle_list_cost
    from left_over
)

select
    day, account, product, region as resource, currency, 'idle' as basis,
    idle_cost as cost, idle_list_cost as list_cost, quantity * idle_share as quantity
from split
union all
select
    day, account, product, region, currency, 'unattributed',
    cost - idle_cost, list_cost - idle_list_cost, quantity * (1 - idle_share)
from split
