{#
  The standard and the detailed export tell of the same charges, in other rows and at other times.
  Of each charge, the export that holds more counts. A correction is a charge of a later invoice.
#}
{% set charge = 'used_at, account, region, sku, currency' %}

with lines as (
    select
        day, used_at, account, region, product, sku, unit, feature, is_streaming, dataset,
        -- A query's labels are read from its job.
        case when product not in ('analysis', 'reservation') then labels end as labels,
        project_labels, invoice_month, is_detailed, currency,
        sum(cost) as cost,
        sum(list_cost) as list_cost,
        sum(quantity) as quantity,
        sum(abs(cost) + abs(list_cost)) as size,
        max(per_usd) as per_usd,
        min(arrived_at) as first_arrived_at,
        max(arrived_at) as last_arrived_at
    from {{ ref('stg_bigquery__billing') }}
    where {{ overlaps_window('used_at', 'used_at', margin=1) }} and {{ in_window() }}
    group by all
),

invoiced as (
    select
        *,
        case when bool_and(invoice_month is not null) over (partition by {{ charge }})
            then invoice_month end as invoice
    from lines
),

weighed as (
    select *, sum(size) over (partition by {{ charge }}, invoice, is_detailed) as weight
    from invoiced
),

counted as (
    select * from weighed
    qualify rank() over (partition by {{ charge }}, invoice order by weight desc, is_detailed) = 1
)

select
    day,
    case when product = 'reservation' then date_trunc('hour', used_at) end as hour,
    account,
    region,
    product,
    sku,
    case
        when sku ilike '%enterprise plus%' then 'ENTERPRISE_PLUS'
        when sku ilike '%enterprise%' then 'ENTERPRISE'
        when sku ilike '%standard%' then 'STANDARD'
        else 'FLAT_RATE'
    end as edition,
    -- "Enterprise Edition 1 Year", or a fee by the month.
    product = 'reservation' and (
        regexp_matches(sku, '(?i)\d years?|commit|annual|monthly') or coalesce(unit, 'hour') != 'hour'
    ) as is_committed,
    case when product in ('reservation', 'slot_attribution') and coalesce(unit, 'hour') = 'hour' then 'slot hour'
        when product = 'analysis' then 'TiB' else unit end as unit,
    feature,
    is_streaming,
    dataset,
    {{ tag_text('labels') }} as tags,
    -- Empty for a project with no labels, and null for an export that does not have them.
    case when project_labels is not null then coalesce({{ tag_text('project_labels') }}, '') end
        as account_tags,
    left(invoice_month, 4) || '-' || right(invoice_month, 2) as invoice_month,
    currency,
    {{ money('sum(cost)') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    cast(sum(quantity) as double) as quantity,
    cast(max(coalesce(per_usd, case when currency = 'USD' then 1 end)) as double) as per_usd,
    -- One bit for each hour of the day that has a line.
    bit_or(1 << hour(used_at)) as hour_bits,
    min(first_arrived_at) as first_arrived_at,
    max(last_arrived_at) as last_arrived_at
from counted
group by all
