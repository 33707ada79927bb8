with priced as (
    select
        billed.*,
        billed.quantity * prices.list_price as list_cost,
        billed.quantity * cast(coalesce(
            negotiated.amount,
            prices.list_price * cast(1 - {{ rate('databricks_discount') }} as decimal(11, 10))
        ) as decimal(14, 8)) as cost
    from {{ ref('stg_databricks__usage') }} as billed
    left join {{ ref('stg_databricks__prices') }} as prices
        on prices.sku = billed.sku and prices.cloud = billed.cloud and prices.unit = billed.unit
        and prices.valid_from <= billed.used_at and billed.used_at < prices.valid_to
    left join {{ source('settings', 'rates') }} as negotiated
        on negotiated.name = 'databricks_price' and negotiated.item = billed.sku
    where {{ in_window('billed.day') }}
),

placed as (
    select
        *,
        -- Only a warehouse's own hours are shared among its statements.
        case
            when product = 'SQL' and warehouse_id is not null and cost is not null
                and cast(used_at as date) = day
            then {{ whole_units(epoch_ms('used_at'), 3600000) }}
        end as warehouse_hour
    from priced
)

select
    day,
    account,
    product,
    resource,
    principal,
    job,
    sku,
    unit,
    warehouse_hour,
    cost is null as is_unpriced,
    {{ money('sum(cost)') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    sum(quantity) as quantity,
    min(arrived_on) as first_arrived_on,
    max(arrived_on) as last_arrived_on
from placed
group by day, account, product, resource, principal, job, sku, unit, warehouse_hour, cost is null
-- Usage that was retracted whole needs no price.
having sum(cost) is not null or sum(quantity) != 0
