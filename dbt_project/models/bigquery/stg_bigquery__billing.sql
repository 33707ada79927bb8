{{ config(materialized='view') }}

select
    {{ pacific_day('usage_start_time') }} as day,
    usage_start_time as used_at,
    export_time as arrived_at,
    project_id as account,
    case lower(location) when 'europe' then 'eu' else lower(location) end as region,
    case
        when lower(cost_type) = 'tax' then 'other'
        -- These rows cost nothing: they say how many slot hours each project used.
        when sku_description ilike '%slots attribution%' then 'slot_attribution'
        when service_description ilike '%reservation%' then 'reservation'
        when lower(service_description) != 'bigquery' then 'other'
        when sku_description ilike 'analysis%' then 'analysis'
        when sku_description ilike '%storage%' then 'storage'
        else 'other'
    end as product,
    sku_description as sku,
    case
        when sku_description ilike '%enterprise plus%' then 'ENTERPRISE_PLUS'
        when sku_description ilike '%enterprise%' then 'ENTERPRISE'
        when sku_description ilike '%standard%' then 'STANDARD'
    end as edition,
    invoice_month,
    is_detailed,
    upper(currency) as currency,
    currency_conversion_rate as per_usd,
    {{ money('cost + coalesce(credits, 0)') }} as cost,
    {{ money('coalesce(cost_at_list, cost)') }} as list_cost,
    usage_amount_in_pricing_units as quantity,
    lower(usage_pricing_unit) as unit
from {{ source('raw', 'bigquery_billing') }}
where service_description ilike 'bigquery%'
