{{ config(severity='warn') }}

select day, platform, currency, compute_cost, unattributed_compute
from {{ ref('dim_days') }}
where status = 'final' and {{ is_changed_day() }} and not history_fits_bill
