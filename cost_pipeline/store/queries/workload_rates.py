"""Each workload at today's rate. `insights.savings.rates` says which days that rests on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import msgspec

from cost_pipeline.insights.periods import DEFAULT_WINDOW_DAYS, WEEK
from cost_pipeline.insights.savings.facts import Workload
from cost_pipeline.insights.savings.rates import has_ended, recent_weeks, spike
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during, sql_rows

IN_PRODUCTION = "coalesce(stage, 'production') = 'production'"
"""Work outside dbt has no stage."""

_USUAL_WEEKS = 4
_MOST_WEEKS = 8
_LEAST_ACTIVE_DAYS = 3
_LEAST_COST = 0.1
"""Over all the days, for a workload outside dbt. Most query patterns cost less."""


def define_rated_days(scope: LedgerScope) -> dict[str, list[date]]:
    """Each platform's latest whole days. `rated_days` has them too, with `age` 0 for the last."""
    weeks = _USUAL_WEEKS if scope.window.days <= DEFAULT_WINDOW_DAYS else _MOST_WEEKS
    settled = defaultdict(list)
    for platform, day in scope.query(
        f"select distinct platform, day from dim_days where {during(scope.window)} order by day"
    ):
        if platform in scope.settled and day in scope.settled[platform]:
            settled[platform].append(day)
    rated = {}
    for platform in {*settled, *scope.days_with_queries}:
        # A day with a bill and no query history would read as a day on which nothing ran.
        billed, observed = settled[platform], scope.observed_days(platform)
        is_current = observed and (not billed or (billed[-1] - observed[-1]).days <= WEEK)
        days = [day for day in observed if day in billed] or observed if is_current else billed
        rated[platform] = days[-(min(len(days) // WEEK, weeks) * WEEK) :]
    ages = (
        (platform, day, age)
        for platform, days in rated.items()
        for age, day in enumerate(reversed(days))
    )
    rows = sql_rows(ages, platform="varchar", day="date", age="integer")
    scope.query(f"create or replace temp table rated_days as from {rows}")
    return rated


def define_unqueried_runs(scope: LedgerScope) -> None:
    """`unqueried_runs` has the runs of work that sends no statements, such as jobs.

    Where the platform lists none, as for a pipeline, each write to its busiest table is one.
    """
    scope.query(
        f"""
        create or replace temp table unqueried_runs as
        select platform, workload, day, started_at, is_failed, cost
        from fct_runs where {during(scope.window)};
        insert into unqueried_runs
        with outside_dbt as (
            from fct_writes where {during(scope.window)} and node is null
        ), writes as (
            from outside_dbt where workload in (
                select workload from fct_costs semi join outside_dbt using (workload)
                where {during(scope.window)} and node is null
                group by workload having coalesce(sum(statements), 0) = 0
                except select workload from unqueried_runs
            )
        ), busiest as (
            select workload, mode(relation) as relation from writes group by workload
        )
        select platform, workload, day, unnest(written_at), false, null
        from writes semi join busiest using (workload, relation)
        """
    )


def read_workloads(scope: LedgerScope, days: Mapping[str, Sequence[date]]) -> Iterator[Workload]:
    """The sums go by hashes, as carrying text through them would take twice as long."""
    last_week = min((each[-WEEK:][0] for each in days.values() if each), default=date.min)
    rows = scope.query(
        f"""
        with rows as not materialized (
            select platform, workload, if(node is null, null, project) as project, day, node,
                team, client, resource, basis, cost::double as cost,
                (cost - coalesce(prepaid_cost, 0))::double as cash, builds, statements,
                hash(workload) as id, if(node is null, hash(null), hash(project)) as project_id
            from fct_costs
            where {during(scope.window)} and currency = {sql_string(scope.currency)}
                and {IN_PRODUCTION} and workload is not null
        ), kept as (
            select id from rows group by id
            having sum(cost) > if(bool_and(node is null), {_LEAST_COST}, 0)
        ), daily as (
            select hash(platform) as platform_id, id, project_id, age, sum(cost) as cost,
                sum(cash) as cash, sum(if(coalesce(statements, 0) = 0, cost, 0)) as direct,
                sum(if(node is null, statements, builds)) as runs
            from rows semi join kept using (id) join rated_days using (platform, day)
            group by all
        ), other_runs as (
            select hash(platform) as platform_id, hash(workload) as id, hash(null) as project_id,
                age, count(*) as other_runs
            from unqueried_runs join rated_days using (platform, day) group by all
        ), weekly as (
            select platform_id, id, project_id, age // {WEEK} as week,
                [week, sum(cost), sum(cash), coalesce(sum(direct), 0),
                    coalesce(sum(coalesce(other_runs, runs)), 0)
                ]::double[] as sums,
                max(cost, 2) as dearest, bit_or(1::ubigint << age::ubigint) as activity
            from daily left join other_runs using (platform_id, id, project_id, age)
            where cost > 0 group by platform_id, id, project_id, week
        ), workloads as (
            select platform_id, id, project_id, bit_or(activity) as activity,
                to_json(list(sums)) as sums,
                list_reverse_sort(flatten(list(dearest)))[:2] as dearest,
                arg_max(week, dearest[1]) as dearest_week
            from weekly group by all
        ), lately as (
            select hash(platform) as platform_id, id, project_id, platform, workload, project,
                arg_max(struct_pack(team, client, resource, basis), cost) as mostly
            from rows semi join kept using (id)
            semi join (from rated_days where age < {WEEK}) using (platform, day)
            where day >= date '{last_week}' group by all
        )
        select workload, project, platform, coalesce(name, workload), mostly.team, mostly.client,
            mostly.resource, mostly.basis, activity, sums, dearest, dearest_week
        from workloads join lately using (platform_id, id, project_id) left join (
            select platform, workload, any_value(name) as name from dim_workloads group by all
        ) using (platform, workload)
        order by workload, project
        """
    )
    for subject, project, platform, name, team, client, resource, basis, *measures in rows:
        activity, sums, dearest, dearest_week = measures
        rated, active = days[platform], activity.bit_count()
        if active < min(_LEAST_ACTIVE_DAYS, len(rated)) or has_ended(activity):
            continue
        weeks = [[0.0] * 4 for _ in range(max(len(rated) // WEEK, 1))]
        for week, *amounts in msgspec.json.decode(sums):
            weeks[int(week)] = amounts
        if once := spike(dearest, active):
            usual = 1 - once / weeks[dearest_week][0]
            *costs, runs = weeks[dearest_week]
            weeks[dearest_week] = [*(each * usual for each in costs), runs]
        recent = weeks[: recent_weeks([week[0] for week in weeks])]
        span = min(len(recent) * WEEK, len(rated))
        rates = [sum(amounts) / span for amounts in zip(*recent, strict=True)]
        if rates[0] > 0:
            yield Workload(
                *(subject, project, platform, name, team, client, resource, basis),
                *(rated[-span], span),
                *rates,
            )
