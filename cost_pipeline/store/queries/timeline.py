"""Marks the statements that a saving or a what-if leaves out, and reads the timelines to replay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cost_pipeline.insights.periods import WEEK, Period
from cost_pipeline.insights.replay import SECONDS_BETWEEN_RUNS, Span, Timeline, Work, replay
from cost_pipeline.insights.savings.facts import Cut
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during, sql_list, sql_rows
from cost_pipeline.store.queries.workload_rates import IN_PRODUCTION

_STATEMENTS_PER_CLUSTER = 10
_PLATFORMS_BILLED_BY_UPTIME = "select platform from dim_platforms where is_billed_by_uptime"


@dataclass(frozen=True)
class Job:
    job: str
    name: str
    statements: int


@dataclass(frozen=True)
class Dropped:
    """The runs that a what-if leaves out."""

    runs: int
    runs_dropped: int
    direct: float
    """What the job's own compute costs a day in those runs."""
    direct_cash: float
    days: float
    """From the first statement of any job to the last."""


@dataclass(frozen=True)
class CutCost:
    """What a cut's statements cost on one resource."""

    cut: int
    platform: str
    resource: str
    is_shared: bool
    cost: float
    cash: float


def read_jobs(scope: LedgerScope) -> list[Job]:
    """Production jobs with a known cost, by how often their most often built node is built."""
    rows = scope.query(
        f"""
        select job, coalesce(any_value(name), job), coalesce(sum(statements), 0) from (
            select job, node, sum(builds) as builds, sum(statements) as statements,
                sum(cost) as cost
            from fct_costs
            where job is not null and {IN_PRODUCTION} and basis != 'idle' and cost is not null
                and {_ours(scope, scope.window)} group by all
        ) left join dim_jobs using (job)
        group by job order by max(builds) desc nulls last, sum(cost) desc, job
        """
    )
    return [Job(*row) for row in rows]


def read_auto_stops(scope: LedgerScope) -> dict[str, float]:
    """Minutes by warehouse: as configured, else as long as it lately idled before stopping."""
    return dict(
        scope.query(
            f"""
            with seen as (
                select resource, round(median(epoch(ended_at - started_at)) / 60) as minutes from (
                    from fct_idle_periods where ends_in_stop and {during(scope.window)}
                    qualify day > max(day) over (partition by resource) - {WEEK}
                ) group by all
            )
            select resource, coalesce(auto_stop_minutes, minutes) as minutes
            from seen full join dim_resources using (resource)
            where coalesce(auto_stop_minutes, seen.minutes) > 0
            """
        )
    )


def mark_cuts(scope: LedgerScope, cuts: Sequence[Cut], period: Period) -> None:
    """Define `cut_statements`, in which each statement of a cut has that cut's number."""
    listed = sql_rows(
        (
            (number, each.subject, each.project or "", cut.only_repeats)
            for number, cut in enumerate(cuts)
            for each in cut.workloads
        ),
        cut="integer",
        workload="varchar",
        in_project="varchar",
        only_repeats="boolean",
    )
    theirs = f"""(
        select platform, statement_id, workload, in_project, started_at, cut
        from fct_statement_costs join {listed} using (workload)
        where {_ours(scope, period)} and {IN_PRODUCTION} and in_project in ('', project)
    """
    marked = f"from {theirs} and not only_repeats)"
    if any(cut.only_repeats for cut in cuts):
        marked += f"""
            union all select theirs.* from {theirs} and only_repeats) as theirs
            asof join runs_of_repeaters as runs
                on theirs.workload = runs.workload and theirs.in_project = runs.in_project
                    and theirs.started_at >= runs.started_at
            where is_repeat
        """
    _define_cut_statements(scope, marked, period)


def mark_runs(scope: LedgerScope, job: str, keep_every: int | None) -> Dropped:
    """Define `cut_statements`, in which the job's dropped runs are cut 0."""
    ours, is_job = _ours(scope, scope.window), f"job = {sql_string(job)}"
    statements = f"(from fct_statement_costs where {ours} and {is_job})"
    dropped = (
        f"(row_number() over (order by began) - 1) % {keep_every} != 0" if keep_every else "true"
    )
    # A run is the job's invocations back to back. A redacted statement names no invocation.
    scope.query(
        f"""
        create or replace temp table runs as
        with invocations as (
            select min(submitted_at) as began, max(ended_at) as ended from {statements}
            group by coalesce(invocation_id, date_trunc('minute', submitted_at)::varchar)
            union all
            select started_at, ended_at from fct_runs where {during(scope.window)} and {is_job}
        ), starts as (
            select began from invocations qualify coalesce(epoch(began - max(ended) over (
                order by began rows between unbounded preceding and 1 preceding
            )) > {SECONDS_BETWEEN_RUNS}, true)
        )
        select began, {dropped} as is_dropped from starts
        """
    )
    marked = f"select *, 0 as cut from {statements} asof join runs on submitted_at >= began"
    _define_cut_statements(scope, f"{marked} where is_dropped", scope.window)
    [(runs, runs_dropped)] = scope.query("select count(*), count(*) filter (is_dropped) from runs")
    [(days,)] = scope.query(
        "select epoch(max(ended_at) - min(submitted_at)) / 86400 from cut_statements"
    )
    [direct] = scope.query(
        f"""
        select sum(cost), sum(cost - coalesce(prepaid_cost, 0)) from fct_costs
        where {_ours(scope, scope.settled_window)} and {is_job} and coalesce(statements, 0) = 0
        """
    )
    share = runs_dropped / runs if runs else 1 - 1 / keep_every if keep_every else 1
    cost, cash = (float(amount or 0) * share / scope.settled_window.days for amount in direct)
    return Dropped(runs, runs_dropped, cost, cash, days or 0)


def _define_cut_statements(scope: LedgerScope, marked: str, period: Period) -> None:
    scope.query(
        f"""
        create or replace temp table cut_ids as
        select platform, statement_id, min(cut) as cut from ({marked}) group by all;
        create or replace temp view cut_statements as
        select statements.*, cut from fct_statement_costs as statements
        left join cut_ids using (platform, statement_id)
        where {_ours(scope, period)} and statement_id is not null
        """
    )


def read_cut_costs(scope: LedgerScope) -> list[CutCost]:
    rows = scope.query(
        """
        select cut, platform, coalesce(resource, ''), basis = 'allocated', sum(cost::double),
            sum((cost - coalesce(prepaid_cost, 0))::double)
        from cut_statements where cut is not null and cost is not null group by all
        """
    )
    return [CutCost(*row) for row in rows]


def replay_uptime(scope: LedgerScope, costs: Sequence[CutCost]) -> dict[tuple[str, int], float]:
    """The bill's fall by resource and cut, on the compute that is billed by uptime."""
    by_uptime = {name for (name,) in scope.query(_PLATFORMS_BILLED_BY_UPTIME)}
    touched = [each for each in costs if each.is_shared and each.platform in by_uptime]
    if not touched:
        return {}
    scope.query(
        "create or replace temp table touched as "
        f"select distinct unnest({sql_list(each.resource for each in touched)}) as resource"
    )
    spans = _by_resource(
        scope,
        """
        select resource, epoch(started_at), epoch(ended_at), coalesce(cluster_count, 1),
            cost::double
        from fct_uptime semi join touched using (resource)
        where cost is not null
            and day between (select min(day) from cut_statements)
                and (select max(day) from cut_statements)
        """,
    )
    # No warehouse stops within a minute, so a minute's statements can count as one.
    work = _by_resource(
        scope,
        """
        select resource, epoch(min(submitted_at)), epoch(max(ended_at)), cut,
            coalesce(job, principal, '') as sender
        from cut_statements semi join touched using (resource)
        group by resource, cut, sender, date_trunc('minute', submitted_at)
        """,
    )
    spare, auto_stops = _by_resource(scope, _spare_clusters()), read_auto_stops(scope)
    saved = {(each.resource, each.cut): 0.0 for each in touched}
    for resource, rows in spans.items():
        timeline = Timeline(
            auto_stops[resource] * 60 if resource in auto_stops else None,
            [Span(*row) for row in rows],
            [Work(*row) for row in work[resource]],
            spare[resource],
        )
        saved |= {(resource, cut): cost for cut, cost in replay(timeline).items()}
    return saved


def read_never_stopped(scope: LedgerScope) -> list[str]:
    """The names of the warehouses that ran a cut's statements and were never seen to stop."""
    auto_stops = read_auto_stops(scope)
    rows = scope.query(
        f"""
        select distinct resource, coalesce(name, resource)
        from cut_statements left join dim_resources using (platform, resource)
        where cut is not null and platform in ({_PLATFORMS_BILLED_BY_UPTIME}) order by all
        """
    )
    return [name for resource, name in rows if resource and resource not in auto_stops]


def read_testing_share(scope: LedgerScope, job: str) -> float:
    """The part of production's data tests, by cost, that runs outside one job."""
    [(share,)] = scope.query(
        f"""
        select sum(cost) filter (job is distinct from {sql_string(job)}) / nullif(sum(cost), 0)
        from fct_costs
        where node_type = 'test' and stage = 'production' and {_ours(scope, scope.window)}
        """
    )
    return float(share or 0)


def _ours(scope: LedgerScope, period: Period) -> str:
    return f"{during(period)} and currency = {sql_string(scope.currency)}"


def _spare_clusters() -> str:
    """An added cluster goes as much sooner as the crowd that called for it does.

    Each cut is judged with the statements of all cuts left out. Cuts seldom share a crowd.
    """
    return f"""
        with scaled as (
            select resource, started_at as began, ended_at as ended, cluster_count
            from fct_warehouse_timeline semi join touched using (resource)
            where cluster_count > 1 and ended_at is not null
        ), changes as (
            select resource, unnest([submitted_at, ended_at]) as moment, unnest([1, -1]) as change,
                cut, cut is not null as is_dropped
            from cut_statements semi join scaled using (resource)
        ), loads as (
            -- The statements in flight just before each moment.
            select resource, moment, min(cut) as cut,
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
        ), epoch(ended), mode(cut)
        from within where crowd > 0 group by resource, began, ended having count(cut) > 0
    """


def _by_resource(scope: LedgerScope, sql: str) -> dict[str, list[Any]]:
    rows = defaultdict(list)
    for resource, *rest in scope.query(sql):
        rows[resource].append(tuple(rest))
    return rows
