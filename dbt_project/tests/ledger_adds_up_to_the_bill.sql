select
    day, platform, currency, bill, cost - estimated_cost as in_the_ledger,
    'Nothing was published. Please report this day, with the tables that were loaded for it.' as remedy
from {{ ref('dim_days') }}
where abs(coalesce(cost, 0) - estimated_cost - coalesce(bill, 0)) >= 0.005
