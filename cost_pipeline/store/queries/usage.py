"""Summarise the marts into what a check needs to know of production."""

from collections import defaultdict
from datetime import timedelta

from cost_pipeline.check.cost.usage import NodeUsage, Reader, Usage
from cost_pipeline.store.queries.marts import Marts

# Whole weeks, so that a weekday schedule is counted fairly.
_WINDOW = timedelta(days=28)

_DAYS = "select min(day) as first_day, max(day) as last_day from fct_builds"

_NODES = """
with builds as (
    select
        coalesce(project, '') as project,
        node,
        day,
        bytes,
        coalesce(prepaid_cost > cost / 2, basis = 'allocated') as prepaid,
        basis = 'allocated' as by_time,
        node in (select node from dim_nodes where materialized = 'materialized_view') as is_mixed,
        -- By the bill's own rate. With none, the cost in dollars is unknown.
        (coalesce(cost, list_cost) / per_usd)::decimal(28, 9) as dollars,
        min(day) over () as ledger_start,
        min(day) over (partition by project, node) as first_seen,
        row_number() over (partition by project, node order by started_at desc) as age
    from fct_builds
    left join (select day, platform, currency, per_usd from dim_days)
        using (day, platform, currency)
    where stage = 'production' and not is_failed
)
select
    project,
    node,
    -- The last day may be partial, so the window is moved back by one for counting.
    greatest(count(*) filter (day < $last_day or $last_day = $first_day), 1) as builds,
    -- A young node is counted from its first build; one or two builds show no rhythm yet.
    greatest(least(
        $last_day - min(ledger_start),
        $last_day - $first_day + 1,
        greatest($last_day - min(first_seen), if(count(*) > 2, 1, 7))
    ), 1) as days,
    -- The median of the latest builds: it follows a recent merge, and not a full refresh.
    -- A materialized view's builds are dbt's free runs and dear refreshes, so it takes the mean.
    if(bool_or(is_mixed), avg(dollars)::decimal(28, 9),
        quantile_disc(dollars, 0.5) filter (age <= 15 and dollars >= 0)) as cost,
    if(bool_or(is_mixed), avg(bytes)::bigint,
        quantile_disc(bytes, 0.5) filter (age <= 15)) as bytes_billed,
    bool_or(prepaid) filter (age = 1) as prepaid,
    bool_or(by_time) filter (age = 1) as by_time
from builds
where day >= $first_day - 1
group by project, node
"""

_READS = """
select
    relation,
    coalesce(client, 'other') || coalesce(' ' || lower(entity_type), '') as name,
    greatest(sum(reads) filter (column_name is null), max(reads))::bigint as queries,
    max(day) as last_read,
    list_sort(list(distinct lower(column_name)) filter (column_name is not null)) as columns
from fct_reads
where day >= $first_day and reader_node is null
    and coalesce(client, '') not in ('dbt', 'cost-pipeline')
group by relation, name
order by relation, queries desc, name
"""


def summarise_usage(marts: Marts) -> Usage | None:
    """The window ends on the ledger's last day, which need not be today."""
    [days] = marts.rows(_DAYS)
    if days["last_day"] is None:
        return None
    days["first_day"] = max(days["first_day"], days["last_day"] - _WINDOW + timedelta(days=1))
    projects: dict[str, dict[str, NodeUsage]] = defaultdict(dict)
    for row in marts.rows(_NODES, days):
        project, node = row.pop("project"), row.pop("node")
        projects[project][node] = NodeUsage(**row)
    reads: dict[str, tuple[Reader, ...]] = defaultdict(tuple)
    for row in marts.rows(_READS, {"first_day": days["first_day"]}):
        columns = tuple(row["columns"] or ()) or None
        reads[row["relation"]] += (Reader(row["name"], row["queries"], row["last_read"], columns),)
    return Usage(**days, projects=dict(projects), reads=dict(reads))
