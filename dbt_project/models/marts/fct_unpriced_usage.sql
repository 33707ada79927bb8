select
    platform,
    coalesce(sku, product || ' in ' || resource) as sku,
    unit,
    cast(sum(cast(quantity as decimal(28, 8))) as double) as quantity,
    min(day) as first_day,
    max(day) as last_day
from {{ ref('fct_costs') }}
where gap = 'no_price'
group by all
