{{ config(materialized='view') }}

select
    upper(sku_name) as sku,
    upper(cloud) as cloud,
    upper(usage_unit) as unit,
    try_cast(effective_list_price as decimal(14, 8)) as list_price,
    price_start_time as valid_from,
    -- An older export may still show a price as open that a newer one has replaced.
    least(
        coalesce(price_end_time, timestamp '9999-01-01 00:00:00'),
        lead(price_start_time, 1, timestamp '9999-01-01 00:00:00') over (
            partition by sku_name, cloud, usage_unit order by price_start_time
        )
    ) as valid_to
from {{ source('raw', 'databricks_prices') }}
where upper(currency_code) = 'USD'
