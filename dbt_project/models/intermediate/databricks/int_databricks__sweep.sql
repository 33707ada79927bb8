{#
  Each instant's cost is shared equally by the statements then executing. One pass over all starts
  and ends keeps a running total of what a statement would have paid so far; a statement's cost is
  the total at its end less the total at its start. The totals are whole billionths held in doubles,
  which add exactly, in any order, and three times faster than integers do.
#}
{% set measures = ['cost', 'list_cost', 'quantity'] %}

with spans as (
    select
        *,
        {{ epoch_ms('started_at') }} as span_start_ms,
        {{ epoch_ms('ended_at') }} as span_end_ms
    from {{ ref('fct_uptime') }}
    where {{ in_window() }}
),

slices as (
    select day, resource, from_ms, to_ms
    from {{ ref('int_databricks__statement_days') }}
    where from_ms < to_ms
),

changes as (
    select day, resource, from_ms as at_ms, 1 as change, 0 as span_start_ms from slices
    union all
    select day, resource, to_ms, -1, 0 from slices
    union all
    select day, resource, span_start_ms, 0, span_start_ms from spans
    union all
    select day, resource, span_end_ms, 0, 0 from spans
),

instants as (
    select day, resource, at_ms, sum(change) as change, max(span_start_ms) as span_start_ms
    from changes
    group by all
),

stretches as (
    select
        day,
        resource,
        at_ms,
        (lead(at_ms) over so_far) - at_ms as length_ms,
        sum(cast(change as double)) over running as executing,
        max(span_start_ms) over running as span_start_ms
    from instants
    window
        so_far as (partition by day, resource order by at_ms),
        running as (partition by day, resource order by at_ms rows unbounded preceding)
),

priced as (
    select
        stretches.day,
        stretches.resource,
        at_ms,
        length_ms,
        executing,
        cast(case when spans.day is not null then length_ms else 0 end as double) as billed_ms,
        spans.has_history and spans.cluster_count is not null as is_explained,
        {%- for measure in measures %}
        round(1e9 * cast(spans.{{ measure }} as double) * length_ms
            / (span_end_ms - spans.span_start_ms) / greatest(executing, 1))
            as {{ measure }}{{ ',' if not loop.last }}
        {%- endfor %}
    from stretches
    left join spans
        on spans.resource = stretches.resource and spans.span_start_ms = stretches.span_start_ms
        and at_ms < span_end_ms
)

select
    day,
    resource,
    at_ms,
    case when executing = 0 and billed_ms > 0 then length_ms end as unused_ms,
    case when executing = 0 then cast(cost as bigint) end as unused_cost,
    is_explained,
    {%- for measure in ['billed_ms'] + measures %}
    cast(coalesce(sum({{ measure }}) over earlier, 0) as bigint)
        as {{ measure }}_so_far{{ ',' if not loop.last }}
    {%- endfor %}
from priced
window earlier as (
    partition by day, resource order by at_ms rows between unbounded preceding and 1 preceding
)
