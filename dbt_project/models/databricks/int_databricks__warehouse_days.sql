{{ config(materialized='ephemeral') }}

with parts as (
    select
        day, resource, sku, unit, resource_tags, max(account) as account,
        sum(cost) as cost, sum(list_cost) as list_cost, sum(quantity) as quantity
    from {{ ref('int_databricks__priced_usage') }}
    where {{ in_window() }} and warehouse_hour is not null
    group by day, resource, sku, unit, resource_tags
),

ranked as (
    select
        *,
        row_number() over (
            partition by day, resource order by cost desc, sku, resource_tags nulls last
        ) as place
    from parts
)

-- A day on which the SKU or the tags changed goes by those that cost most. A sum is cast back at
-- once: Spark drops a decimal place when it subtracts two of full width.
select
    day,
    resource,
    max(account) as account,
    min_by(sku, place) as sku,
    min_by(unit, place) as unit,
    max(case when place = 1 then resource_tags end) as resource_tags,
    {{ money('sum(cost)') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    sum(quantity) as quantity
from ranked
group by day, resource
