{{ config(severity='warn') }}

select platform, sku, unit, quantity, first_day, last_day from {{ ref('fct_unpriced_usage') }}
