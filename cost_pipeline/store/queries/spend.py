"""Spend by period and by day."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date
from decimal import Decimal
from typing import cast

from cost_pipeline.insights.blame import Build
from cost_pipeline.insights.budgets import RECENT_DAYS
from cost_pipeline.insights.explanation import History
from cost_pipeline.insights.movement import Spender, Usage
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.steps import Day
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import LedgerScope, during, sql_list
from cost_pipeline.store.queries.marts import Marts

_PARTS = """
    select day, platform, node, cost, steady_cost, builds, case
            when basis = 'idle' then 'idle'
            when basis = 'unattributed' then 'unattributed'
            when stage != 'production' then 'ci_and_dev'
            when node is null then 'other_clients'
        end as part, if(part is null, spend.project, null) as project, coalesce(case
            when part is null then node
            when part = 'idle' then coalesce(resources.name, resource)
            when part = 'unattributed' then product
            when part = 'ci_and_dev' then coalesce(target, job)
            else client
        end, 'unknown') as name
    from spend left join dim_resources as resources using (platform, resource)
"""


@dataclass(frozen=True)
class DailySpend:
    day: date
    platform: str
    cost: Decimal


def read_last_day(marts: Marts) -> date:
    [row] = marts.rows("select coalesce(max(day), today()) as day from fct_costs")
    return cast(date, row["day"])


def mean_daily_spend(scope: LedgerScope) -> float:
    """Over each platform's last settled days; over all of its days in the window if none is."""
    rows = scope.query(
        f"select platform, day, cost::double from dim_days "
        f"where {during(scope.window)} and currency = {sql_string(scope.currency)} order by day"
    )
    total = 0.0
    for platform in {row[0] for row in rows}:
        costs = {day: cost or 0 for each, day, cost in rows if each == platform}
        whole = [cost for day, cost in costs.items() if day in scope.settled.get(platform, ())]
        whole = whole[-RECENT_DAYS:] or list(costs.values())
        total += sum(whole) / len(whole)
    return total


def read_spenders(
    scope: LedgerScope, before: Period, after: Period, platforms: Collection[str], node: str | None
) -> Iterator[Spender]:
    sums = ", ".join(
        f"""coalesce(sum(cost) filter ({during(period)}), 0),
        coalesce(sum(steady_cost) filter ({during(period)}), 0)::decimal(28, 9),
        coalesce(sum(builds) filter ({during(period)}), 0)"""
        for period in (before, after)
    )
    rows = scope.query(
        f"""
        select part, platform, project, name, {sums}, bool_or(cost is null) from ({_PARTS})
        where {during(Period(before.start, after.end))} and platform in {sql_list(platforms)}
            {f"and node = {sql_string(node)}" if node else ""}
        group by 1, 2, 3, 4
        """
    )
    for part, platform, project, name, *both, unknown in rows:
        yield Spender(part, platform, project, name, Usage(*both[:3]), Usage(*both[3:]), unknown)


def read_histories(
    scope: LedgerScope, *, floor: float = 0, nodes: Collection[str] = ()
) -> list[History]:
    """The production history of `nodes`, or of all that ever cost `floor` in a day."""
    rows = f"""
        select *, node as name, null as part from spend
        where node is not null and stage = 'production'
            {f"and node in (select unnest({sql_list(nodes)}))" if nodes else ""}
    """
    return _histories(scope, rows, floor)


def read_other_histories(scope: LedgerScope, floor: float) -> list[History]:
    """The history of each line of the bill that is not a production node."""
    return _histories(
        scope, f"select * replace (0 as builds) from ({_PARTS}) where part is not null", floor
    )


def _histories(scope: LedgerScope, rows: str, floor: float) -> list[History]:
    found = scope.query(
        f"""
        with daily as (
            select project, name, platform, part, day, sum(builds)::bigint as builds,
                if(count(cost) = count(*), sum(steady_cost), null) as cost
            from ({rows}) group by all
        ), wanted as (
            select name from daily group by all having coalesce(max(cost), 0) >= {floor}
        )
        select project, name, platform, part, list(day), list(cost), list(builds)
        from daily semi join wanted using (name) group by all order by name, project, platform
        """
    )
    histories = []
    for project, name, platform, part, days, costs, builds in found:
        ran = dict(zip(days, zip(costs, builds, strict=True), strict=True))
        # A day with no history, or with hidden bytes, is unknown rather than free. So is a day
        # with no whole bill, for what only the bill shows.
        series = (
            (day, *ran.get(day, (0.0, 0)))
            for day in scope.days_with_queries.get(platform, ())
            if not part or day in scope.settled.get(platform, ())
        )
        known = [Day(*each) for each in series if each[1] is not None]
        histories.append(History(NodeKey(project, name), platform, known, part))
    return histories


def read_builds(scope: LedgerScope, key: NodeKey, day: date) -> list[Build]:
    rows = scope.query(
        f"""
        select started_at, cost::double from fct_builds
        where day = date '{day}' and node = {sql_string(key.node)} and cost > 0
            and not is_failed and stage_of(target, job) = 'production'
            {f"and project = {sql_string(key.project)}" if key.project else ""}
        """
    )
    return [Build(started_at.replace(tzinfo=UTC), cost) for started_at, cost in rows]


def read_daily_spend(scope: LedgerScope, period: Period) -> list[DailySpend]:
    rows = scope.query(
        f"select day, platform, cost from dim_days where {during(period)} "
        f"and currency = {sql_string(scope.currency)} and cost is not null"
    )
    return [DailySpend(*row) for row in rows]


def read_daily_spend_by_owner(
    scope: LedgerScope, period: Period
) -> Iterator[tuple[tuple[str | None, str | None, str | None, str | None], list[DailySpend]]]:
    """Daily spend for each project, node, client and warehouse: all that decides a team."""
    rows = scope.query(
        f"""
        select project, node, client, warehouse, platform, list(day), list(cost) from (
            select project, node, client, coalesce(name, resource) as warehouse, platform, day,
                sum(cost) as cost
            from fct_costs left join dim_resources using (platform, resource)
            where {during(period)} and currency = {sql_string(scope.currency)} and cost != 0
            group by all
        ) group by all
        """
    )
    for project, node, client, warehouse, platform, days, costs in rows:
        spend = [DailySpend(day, platform, cost) for day, cost in zip(days, costs, strict=True)]
        yield (project, node, client, warehouse), spend
