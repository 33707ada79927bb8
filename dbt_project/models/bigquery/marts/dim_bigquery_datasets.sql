select
    account,
    dataset,
    region,
    snapshot_date as measured_on,
    billing_model,
    currency,
    cast(sum(active_logical_bytes + long_term_logical_bytes) filter (where deleted is not true) as bigint)
        as logical_bytes,
    cast(sum(active_physical_bytes + long_term_physical_bytes + fail_safe_physical_bytes) as bigint)
        as physical_bytes,
    {{ money('case when count(logical_cost) = count(*) then sum(logical_cost) end') }} as logical_cost,
    {{ money('case when count(physical_cost + fail_safe_physical_bytes) = count(*) then sum(physical_cost) end') }}
        as physical_cost
from {{ ref('int_bigquery__tables') }}
-- A view stores nothing.
where coalesce(active_logical_bytes, active_physical_bytes) is not null
group by all
