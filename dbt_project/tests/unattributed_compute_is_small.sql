{{ config(severity='warn') }}

-- A residual always makes a day add up. Below zero, queries were charged too much; above a tenth,
-- a project, region or workspace is missing from the history.
select day, platform, currency, compute_cost, unattributed_compute
from {{ ref('dim_days') }}
where status = 'final' and {{ is_changed_day() }} and (
    unattributed_compute < -greatest(0.01, 0.01 * compute_cost)
    or unattributed_compute > greatest(1, 0.1 * compute_cost)
)
