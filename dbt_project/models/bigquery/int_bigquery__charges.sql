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

charges as (
    select
        day,
        account,
        replace(product, 'slot_attribution', 'other') as product,
        region as resource,
        currency,
        {{ left_over('pools', 'charged') }},
        case when product = 'reservation' then round(coalesce(idle_share, 0), 6) else 0 end
            as idle_share
    from pools
    left join charged using (day, product, account, region, currency)
    left join idle_shares using (day, region)
)

{{ shape('charges', 'charges', '
    day account product resource currency cost list_cost quantity idle_share
') }}
