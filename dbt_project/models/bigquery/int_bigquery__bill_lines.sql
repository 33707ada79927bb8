{#
  The standard and the detailed export tell of the same charges, in other rows and at other times.
  Of each charge, the export that holds more counts. A correction is a charge of a later invoice.
#}
{{ config(materialized='ephemeral') }}
{% set charge = 'used_at, account, region, sku, currency' %}

with invoiced as (
    select
        *,
        case when bool_and(invoice_month is not null) over (partition by {{ charge }})
            then invoice_month end as invoice
    from {{ ref('stg_bigquery__billing') }}
    where {{ overlaps_window('used_at', 'used_at', margin=1) }} and {{ in_window() }}
),

weighed as (
    select
        *,
        sum(abs(cost) + abs(list_cost)) over (partition by {{ charge }}, invoice, is_detailed)
            as weight
    from invoiced
),

ranked as (
    select
        *,
        rank() over (partition by {{ charge }}, invoice order by weight desc, is_detailed) as place
    from weighed
)

select * from ranked where place = 1
