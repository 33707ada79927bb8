with bills as (
    select * from {{ all_platforms('bills') }}
),

arrivals as (
    select
        platform, max(day) as last_billed_day,
        min(first_arrived_on) as first_arrival, max(last_arrived_on) as last_arrival
    from bills
    group by all
),

rates as (
    select platform, currency, max_by(per_usd, day) as newest_rate from bills where per_usd > 0 group by all
),

totals as (
    select
        day,
        platform,
        currency,
        sum(cost) as cost,
        sum(case when is_estimate then cost else 0 end) as estimated_cost,
        sum(case when is_compute then cost else 0 end) as compute_cost,
        -- A pipeline or job that the bill names needs no query to explain it.
        sum(case when is_compute and basis = 'unattributed'
            and split_part(coalesce(workload, ''), ':', 1) not in ('pipeline', 'job', 'table', 'query')
            then cost else 0 end) as unattributed_compute,
        -- With the other gaps a job's cost is unknown, but the bill holds it.
        bool_or(gap in ('no_price', 'no_bill') or (gap is not null and is_estimate))
            as has_unknown_cost,
        sum(statements) > 0 as has_history
    from (
        select *, array_contains(compute_products, product) as is_compute
        from {{ ref('fct_costs') }}
        join {{ ref('dim_platforms') }} using (platform)
    ) as costs
    group by all
)

select
    day,
    platform,
    currency,
    {{ money('bill') }} as bill,
    {{ money('case when totals.day is null then bill else cost end') }} as cost,
    {{ money('coalesce(estimated_cost, 0)') }} as estimated_cost,
    {{ money('coalesce(compute_cost, 0)') }} as compute_cost,
    {{ money('coalesce(unattributed_compute, 0)') }} as unattributed_compute,
    coalesce(has_unknown_cost, false) as has_unknown_cost,
    coalesce(has_history, false) as has_history,
    -- A residual always makes a day add up. Below zero, queries were charged too much; above a
    -- tenth, a project, region or workspace is missing from the history.
    coalesce(
        unattributed_compute
            between -greatest(0.01, 0.01 * compute_cost) and greatest(1, 0.1 * compute_cost),
        true
    ) as history_fits_bill,
    case
        -- A day's rows keep arriving through the next day.
        when day >= last_billed_day or day + 1 >= last_arrival then 'provisional'
        -- Bills are read by arrival, so of earlier days we have only late rows and corrections.
        when day < first_arrival and bills.day is not null and has_every_hour is not true
            then 'provisional'
        when bills.day is not null then 'final'
        -- Without its bill, a share of uptime cannot be priced.
        when not is_billed_by_uptime then 'estimate'
        else 'provisional'
    end as status,
    case when currency = 'USD' then 1e0 when per_usd > 0 then per_usd else newest_rate end as per_usd
from totals
full join bills using (day, platform, currency)
left join rates using (platform, currency)
left join arrivals using (platform)
join {{ ref('dim_platforms') }} using (platform)
