{{ config(severity='warn') }}

select
    day, platform, currency,
    round(compute_cost, 2) as compute_cost, round(unattributed_compute, 2) as with_no_query,
    case
        when not has_history then 'Pull or import the query history of this day.'
        when unattributed_compute < 0
            then 'Queries cost more than was billed: import the rest of the bill, or its other accounts.'
        else 'Add the missing project, region or workspace to the history. `cost-pipeline doctor` may name it.'
    end as remedy
from {{ ref('dim_days') }}
where status = 'final' and not history_fits_bill
