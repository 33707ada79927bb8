"""Warehouse timelines and a job's runs, for the what-if."""

from collections import defaultdict
from typing import Any, NamedTuple

from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.replay import Span, Timeline
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during

_STATEMENTS_PER_CLUSTER = 10
_SECONDS_BETWEEN_RUNS = 60


class Job(NamedTuple):
    job: str
    name: str
    statements: int


class Dropped(NamedTuple):
    """The runs that a what-if leaves out."""

    runs: int
    runs_dropped: int
    attributed: float
    metered: float
    in_reservations: float
    days: float
    """From the first statement of any job to the last."""


def read_jobs(scope: LedgerScope) -> list[Job]:
    """Production jobs with a known cost, by how often their most often built node is built."""
    rows = scope.query(
        f"""
        select job, coalesce(any_value(name), job), sum(statements) from (
            select job, node, sum(builds) as builds, sum(statements) as statements from spend
            where job is not null and stage = 'production' and basis in ('allocated', 'metered')
                and cost is not null and {during(scope.window)} group by all
        ) left join dim_jobs using (job) group by job order by max(builds) desc nulls last, job
        """
    )
    return [Job(*row) for row in rows]


def read_auto_stops(scope: LedgerScope) -> dict[str, float]:
    """Minutes by warehouse: as configured, else as long as it usually idled before stopping."""
    return dict(
        scope.query(
            f"""
            with seen as (
                select resource, round(median(epoch(ended_at - started_at)) / 60) as minutes
                from fct_idle_periods where ends_in_stop and {during(scope.window)} group by all
            )
            select resource, coalesce(auto_stop_minutes, minutes) as minutes
            from seen full join (from dim_resources where platform = 'databricks') using (resource)
            where coalesce(auto_stop_minutes, seen.minutes) > 0
            """
        )
    )


def drop_runs(scope: LedgerScope, job: str, keep_every: int | None) -> Dropped:
    """Define the view `statements`, which marks those of the dropped runs."""
    rows = (
        f"(from fct_statement_costs where {during(scope.window)} and statement_id is not null "
        f"and currency = {sql_string(scope.currency)})"
    )
    is_ours = f"job = {sql_string(job)}"
    dropped = (
        f"(row_number() over (order by began) - 1) % {keep_every} != 0" if keep_every else "true"
    )
    # A run is the job's invocations back to back. A redacted statement names no invocation.
    scope.query(
        f"""
        create or replace temp table runs as
        with invocations as (
            select min(submitted_at) as began, max(ended_at) as ended from {rows} where {is_ours}
            group by coalesce(invocation_id, date_trunc('minute', submitted_at)::varchar)
        ), starts as (
            select began from invocations qualify coalesce(epoch(began - max(ended) over (
                order by began rows between unbounded preceding and 1 preceding
            )) > {_SECONDS_BETWEEN_RUNS}, true)
        )
        select began, {dropped} as is_dropped from starts;

        create or replace temp view statements as
        select platform, resource, basis, cost, submitted_at, ended_at, day, false as is_dropped
        from {rows} where job is distinct from {sql_string(job)}
        union all
        select platform, resource, basis, cost, submitted_at, ended_at, day, is_dropped
        from (from {rows} where {is_ours}) asof join runs on submitted_at >= began
        """
    )
    [counts] = scope.query("select count(*), count(*) filter (is_dropped) from runs")
    [costs] = scope.query(
        """
        select sum(cost) filter (is_dropped), sum(cost) filter (is_dropped and basis = 'metered'),
            sum(cost) filter (is_dropped and basis = 'allocated' and platform = 'bigquery'),
            epoch(max(ended_at) - min(submitted_at)) / 86400
        from statements
        """
    )
    attributed, metered, reserved, days = (float(cost or 0) for cost in costs)
    return Dropped(counts[0], counts[1], attributed, metered, reserved, days)


def read_timelines(scope: LedgerScope) -> list[Timeline]:
    """The warehouses on which `drop_runs` dropped something."""
    scope.query(
        """
        create or replace temp table touched as
        select distinct resource from statements where is_dropped and platform = 'databricks'
        """
    )
    spans = _by_resource(
        scope,
        f"""
        select resource, epoch(started_at), epoch(ended_at), coalesce(cluster_count, 1),
            cost::double
        from fct_uptime semi join touched using (resource)
        where {during(scope.window)} and cost is not null
        """,
    )
    # No warehouse stops within a minute, so a minute's statements can count as one.
    work = _by_resource(
        scope,
        """
        select resource, epoch(min(submitted_at)), epoch(max(ended_at)), is_dropped
        from statements semi join touched using (resource)
        group by resource, is_dropped, date_trunc('minute', submitted_at)
        """,
    )
    spare = _by_resource(scope, _spare_clusters(scope.window))
    names = dict(scope.query("select resource, name from dim_resources"))
    auto_stops = read_auto_stops(scope)
    return [
        Timeline(
            name=names.get(resource) or resource,
            auto_stop=auto_stops[resource] * 60 if resource in auto_stops else None,
            spans=[Span(*row) for row in rows],
            work=[(start, end) for start, end, _ in work[resource]],
            kept_work=[(start, end) for start, end, dropped in work[resource] if not dropped],
            spare=spare[resource],
        )
        for resource, rows in sorted(spans.items())
    ]


def read_testing(scope: LedgerScope, job: str) -> tuple[float, float]:
    """What data tests cost in all, and outside one job."""
    [(total, elsewhere)] = scope.query(
        f"select sum(cost), sum(cost) filter (job is distinct from {sql_string(job)}) "
        f"from spend where node_type = 'test' and {during(scope.window)}"
    )
    return float(total or 0), float(elsewhere or 0)


def _spare_clusters(period: Period) -> str:
    """An added cluster goes as much sooner as the crowd that called for it does."""
    return f"""
        with scaled as (
            select resource, started_at as began, ended_at as ended, cluster_count
            from fct_warehouse_timeline semi join touched using (resource)
            where cluster_count > 1 and ended_at::date between '{period.start}' and '{period.end}'
        ), changes as (
            select resource, unnest([submitted_at, ended_at]) as moment, unnest([1, -1]) as change,
                is_dropped
            from statements semi join scaled using (resource)
        ), loads as (
            -- The statements in flight just before each moment.
            select resource, moment,
                sum(sum(change)) over so_far - sum(change) as everything,
                sum(sum(if(is_dropped, 0, change))) over so_far
                    - sum(if(is_dropped, 0, change)) as kept
            from changes group by resource, moment
            window so_far as (partition by resource order by moment)
        ), within as (
            select *, least(
                {_STATEMENTS_PER_CLUSTER} * (cluster_count - 1),
                max(everything) over (partition by resource, began)
            ) as crowd
            from loads asof join (select *, began as moment from scaled) using (resource, moment)
            where loads.moment <= ended
        )
        select resource, coalesce(
            epoch(ended) - epoch(max(moment) filter (everything >= crowd))
                + epoch(max(moment) filter (kept >= crowd)),
            epoch(began)
        ), epoch(ended)
        from within where crowd > 0 group by resource, began, ended
    """


def _by_resource(scope: LedgerScope, sql: str) -> dict[str, list[Any]]:
    rows = defaultdict(list)
    for resource, *rest in scope.query(sql):
        rows[resource].append(tuple(rest))
    return rows
