{{ config(materialized='ephemeral') }}

select
    day,
    product,
    account,
    region,
    currency,
    arg_max(sku, (cost, sku)) as sku,
    cast(sum(cost) as double) as cost,
    cast(sum(list_cost) as double) as list_cost,
    sum(quantity) as quantity,
    max(per_usd) as per_usd
from {{ ref('int_bigquery__bill_lines') }}
where {{ in_window() }} and product in ('analysis', 'reservation')
group by day, product, account, region, currency
-- A project that moves to another billing account has two currencies that day.
qualify row_number() over (
    partition by day, product, account, region order by sum(quantity) desc, currency
) = 1
