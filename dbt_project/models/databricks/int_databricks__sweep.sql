{#
  Each instant is shared equally by the statements then executing. One pass over all starts and ends
  keeps a running total of the time that a statement would have had to itself so far in each billed
  span. The totals are whole nanoseconds held in doubles, which add exactly, in any order, and three
  times faster than integers do.
#}
with spans as (
    select
        *,
        {{ epoch_ms('started_at') }} as span_start_ms,
        {{ epoch_ms('ended_at') }} as span_end_ms
    from {{ ref('fct_uptime') }}
    where platform = 'databricks' and {{ in_window() }}
),

slices as (
    select day, resource, from_ms, to_ms
    from {{ ref('int_databricks__statement_days') }}
    where from_ms < to_ms
),

changes as (
    select day, resource, from_ms as at_ms, 1 as change, cast(null as bigint) as span_start_ms
    from slices
    union all
    select day, resource, to_ms, -1, null from slices
    union all
    select day, resource, span_start_ms, 0, span_start_ms from spans
    union all
    select day, resource, span_end_ms, 0, null from spans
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
        {{ last_known('span_start_ms') }} over running as span_start_ms
    from instants
    window
        so_far as (partition by day, resource order by at_ms),
        running as (partition by day, resource order by at_ms rows unbounded preceding)
),

billed as (
    select
        stretches.day,
        stretches.resource,
        at_ms,
        stretches.span_start_ms,
        case when at_ms < span_end_ms and executing > 0 then round(1e6 * length_ms / executing)
            else 0 end as own_ns,
        case when at_ms < span_end_ms and executing = 0 then length_ms end as unused_ms,
        cast(spans.cost as double) / (span_end_ms - spans.span_start_ms) as cost_per_ms,
        spans.has_history and spans.cluster_count is not null as is_explained
    from stretches
    left join spans
        on spans.resource = stretches.resource and spans.span_start_ms = stretches.span_start_ms
)

select
    day,
    resource,
    at_ms,
    span_start_ms,
    unused_ms,
    cast(round(1e9 * cost_per_ms * unused_ms) as bigint) as unused_cost,
    is_explained,
    cast(coalesce(sum(own_ns) over earlier, 0) as bigint) as own_ns_so_far,
    cast(own_ns as bigint) as own_ns
from billed
window earlier as (
    partition by day, resource, span_start_ms order by at_ms
    rows between unbounded preceding and 1 preceding
)
