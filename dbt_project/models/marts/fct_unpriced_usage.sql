select
    'databricks' as platform, sku, unit, cast(sum(quantity) as double) as quantity,
    min(day) as first_day, max(day) as last_day
from {{ ref('int_databricks__priced_usage') }}
where is_unpriced
group by all
union all
select
    platform,
    product || ' in ' || resource,
    case when product = 'analysis' then 'TiB' else 'slot hour' end,
    sum(quantity), min(day), max(day)
from {{ ref('int_daily_statement_costs') }}
where gap = 'no_price'
group by all
