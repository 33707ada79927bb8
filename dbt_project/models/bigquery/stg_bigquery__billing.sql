{{ config(materialized='view') }}

with lines as (
    select
        *,
        -- Notebooks, Spark and transfers are billed in slot hours too, but use no reservation.
        case when service_description ilike '%reservation%' or sku_description ilike '%slots attribution%'
            then lower(coalesce(labels['goog-bq-feature-type'], labels['GOOG-BQ-FEATURE-TYPE']))
        end as feature,
        sku_description ilike '%streaming%' or sku_description ilike '%api%write%' as is_streaming
    from {{ source('raw', 'bigquery_billing') }}
    where service_description ilike 'bigquery%'
)

select
    {{ pacific_day('usage_start_time') }} as day,
    usage_start_time as used_at,
    export_time as arrived_at,
    project_id as account,
    case lower(location) when 'europe' then 'eu' else lower(location) end as region,
    case
        when lower(cost_type) = 'tax' or feature is not null then 'other'
        -- These rows cost nothing: they say how many slot hours each project used.
        when sku_description ilike '%slots attribution%' then 'slot_attribution'
        when service_description ilike '%reservation%' then 'reservation'
        when lower(service_description) != 'bigquery' then 'other'
        when sku_description ilike 'analysis%' then 'analysis'
        when sku_description ilike '%storage%' then 'storage'
        else 'other'
    end as product,
    sku_description as sku,
    feature,
    is_streaming,
    -- The detailed export names the job of a query's line, and the dataset of a storage line.
    case when product = 'analysis' then split_part(resource_name, '/', -1) end as job_id,
    case when product = 'storage' or is_streaming
        then nullif(regexp_extract(resource_name, '(?:datasets/|^[^/]*[:.]|^)(\w+)(?:/tables/.*)?$', 1), '')
    end as dataset,
    labels,
    project_labels,
    invoice_month,
    is_detailed,
    upper(currency) as currency,
    currency_conversion_rate as per_usd,
    {{ money('cost + coalesce(credits, 0)') }} as cost,
    {{ money('coalesce(cost_at_list, lines.cost)') }} as list_cost,
    usage_amount_in_pricing_units as quantity,
    lower(usage_pricing_unit) as unit
from lines
