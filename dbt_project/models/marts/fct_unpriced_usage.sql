select
    platform, sku, unit, sum(quantity) as quantity, min(day) as first_day, max(day) as last_day
from (
    select day, platform, sku, unit, quantity from {{ ref('int_charges') }} where gap = 'no_price'
    union all
    select day, platform, product || ' in ' || resource, unit, quantity
    from {{ ref('int_daily_statement_costs') }}
    where gap = 'no_price'
) as unpriced
group by all
