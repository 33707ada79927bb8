select
    day,
    {{ owner_columns() | join(', ') }},
    unit,
    {{ money('sum(cost)') }} as cost,
    {{ money('sum(list_cost)') }} as list_cost,
    -- Summed as a decimal, so that the order of the rows cannot change it.
    cast(sum(cast(quantity as decimal(18, 10))) as double) as quantity,
    count(*) as statements,
    {{ money('sum(case when is_failed then cost else 0 end)') }} as failed_cost,
    cast(sum(usage_ms) as bigint) as usage_ms,
    cast(sum(bytes) as bigint) as bytes
from {{ ref('fct_statement_costs') }}
where {{ in_window() }}
group by all
