-- Estimates aside, each day's rows equal its bill to the cent.
select day, platform, currency, bill, cost, estimated_cost
from {{ ref('dim_days') }}
where abs(coalesce(cost, 0) - estimated_cost - coalesce(bill, 0)) >= 0.005
