"""The days and the currency being analysed, and the view `spend` that the other queries share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from cost_pipeline.errors import InputError
from cost_pipeline.insights.periods import DEFAULT_WINDOW_DAYS, WEEK, Period
from cost_pipeline.insights.targets import stage_of, target_stages
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.marts import Marts

LOOKBACK_DAYS = 2 * WEEK
"""A step on the window's first day needs days before it to stand out from."""


@dataclass(frozen=True)
class LedgerScope:
    marts: Marts
    currency: str
    other_currencies: tuple[str, ...]
    ledger: Period
    """Every day that the ledger has, up to the window's end."""
    window: Period
    settled: dict[str, Period]
    """For each platform, the days whose figures are whole."""
    days_with_queries: dict[str, list[date]]
    """For each platform, the days with a whole day of query history, from the lookback on."""
    titles: Mapping[str, str]
    """What people call each platform."""

    def title(self, platform: str) -> str:
        return self.titles.get(platform, platform)

    def query(self, sql: str) -> list[Any]:
        return self.marts.connection.execute(sql).fetchall()

    @property
    def settled_end(self) -> date:
        """The last day that is whole on every platform that is still arriving."""
        ends = [period.end for period in self.settled.values()] or [self.window.end]
        return min(end for end in ends if (max(ends) - end).days <= WEEK)

    @property
    def settled_window(self) -> Period:
        end = self.settled_end
        starts = [period.start for period in self.settled.values() if end in period]
        return Period(max(self.window.start, min(starts, default=end)), end)

    def observed_days(self, platform: str) -> list[date]:
        return [day for day in self.days_with_queries.get(platform, ()) if day in self.window]


def during(period: Period) -> str:
    return f"day between date '{period.start}' and date '{period.end}'"


def sql_list(values: Iterable[object]) -> str:
    return f"[{', '.join(map(sql_string, values))}]::varchar[]"


def open_scope(
    marts: Marts,
    settings: Settings,
    titles: Mapping[str, str],
    since: date | None,
    until: date | None,
) -> LedgerScope:
    if since and until and since > until:
        raise InputError(f"--since {since} is after --until {until}.", "Swap them.")
    days = marts.connection.execute(
        "select currency, platform, day, status, has_history from dim_days "
        f"where day <= date '{until or date.max}' order by day"
    ).fetchall()
    end = days[-1][2] if days else None
    if end is None or (since and since > end):
        last = f" Its last day is {end}." if end else ""
        raise InputError(
            f"The ledger has no spend in these days.{last}",
            "Change --since or --until, or load more with `cost-pipeline import` or `run`.",
        )
    start = since or end - timedelta(DEFAULT_WINDOW_DAYS - 1)
    used = [row[0] for row in days if row[2] >= start]
    currency = (settings.report.currency or max(sorted(set(used)), key=used.count)).upper()
    if currency not in used:
        raise InputError(
            f"The ledger has no spend in {currency} in these days.",
            f"Set `report.currency` to one of {', '.join(sorted(set(used)))}.",
        )
    days = [row[1:] for row in days if row[0] == currency]
    window = Period(max(start, days[0][1]), days[-1][1])
    reach = Period(window.start - timedelta(LOOKBACK_DAYS), window.end)

    last_days = dict(
        marts.connection.execute("select platform, max(day) from dim_days group by 1").fetchall()
    )
    settled: dict[str, Period] = {}
    with_queries: dict[str, list[date]] = {}
    for platform, day, status, has_history in days:
        # With no bill to say so, only a later day shows that a day's history is whole.
        if status != "final" and day == last_days[platform]:
            continue
        # An export that begins during a day leaves it partial.
        if status == "provisional" and platform not in settled:
            continue
        if status != "provisional":
            settled[platform] = Period(settled[platform].start if platform in settled else day, day)
        if has_history and day in reach:
            with_queries.setdefault(platform, []).append(day)

    _define_spend(marts, settings, currency, reach)
    others = tuple(sorted(set(used) - {currency}))
    ledger = Period(days[0][1], window.end)
    return LedgerScope(marts, currency, others, ledger, window, settled, with_queries, titles)


def _define_spend(marts: Marts, settings: Settings, currency: str, reach: Period) -> None:
    """`spend` is `fct_costs` with each row's stage, and its cost at these days' mean price."""
    rows = f"from fct_costs where currency = {sql_string(currency)} and {during(reach)}"
    connection = marts.connection
    connection.execute(
        f"""
        create or replace temp table spend_groups as
        select platform, product, resource, target, job, node is not null as is_node,
            sum(cost::double) as cost,
            sum(cost::double) filter (quantity is not null) as priced_cost,
            sum(quantity) filter (cost is not null) as quantity
        {rows} group by all
        """
    )
    # A redacted statement has no target, but its job's name may tell the same.
    names = connection.execute(
        "select coalesce(target, job, ''), bool_or(target is not null) from spend_groups "
        "where is_node group by 1 order by sum(cost) desc nulls last"
    ).fetchall()
    stages = {name: stage_of(name, settings.report.non_production_targets) for name, _ in names}
    stages |= target_stages([name for name, is_target in names if is_target], settings)
    ci, dev = (sql_list(name for name in stages if stages[name] == each) for each in ("ci", "dev"))
    connection.execute(
        f"""
        create or replace temp macro stage_of(target, job) as case
            when coalesce(target, job) in {ci} then 'ci'
            when coalesce(target, job) in {dev} then 'dev'
            else 'production' end;
        create or replace temp view spend as
        with rates as (
            select platform, product, resource, sum(priced_cost) / nullif(sum(quantity), 0) as rate
            from spend_groups group by all
        )
        select costs.*, stage_of(target, job) as stage,
            if(cost is null, null, coalesce(quantity * rate, cost::double)) as steady_cost
        from ({rows}) as costs
        left join rates on costs.platform = rates.platform
            and costs.product is not distinct from rates.product
            and costs.resource is not distinct from rates.resource
        """
    )
