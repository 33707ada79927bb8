{{ config(severity='warn') }}

select
    first_day, last_day, platform, sku, quantity, unit,
    'Import the newest price list, or give the price under `ledger` in the settings.' as remedy
from {{ ref('fct_unpriced_usage') }}
