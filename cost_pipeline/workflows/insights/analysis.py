"""One look at the ledger. `why`, `savings`, the report and alerts share what it works out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from typing import TypeVar

from cost_pipeline.insights.blame import Blamer, CostStep, LandedMerge
from cost_pipeline.insights.drivers import PLATFORM_TITLES
from cost_pipeline.insights.explanation import History, explain_steps
from cost_pipeline.insights.freshness import Source
from cost_pipeline.insights.nodes import Lineage, NodeInfo
from cost_pipeline.insights.privacy import without_emails
from cost_pipeline.insights.steps import SMALLEST_OTHER_SHARE, SMALLEST_SHARE
from cost_pipeline.insights.teams import Teams
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.freshness import read_sources
from cost_pipeline.store.queries.ledger_scope import LOOKBACK_DAYS, LedgerScope, open_scope
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.nodes import read_lineage, read_nodes_that_ran
from cost_pipeline.store.queries.notices import ledger_notices
from cost_pipeline.store.queries.spend import (
    mean_daily_spend,
    read_builds,
    read_histories,
    read_other_histories,
)
from cost_pipeline.workflows.insights.merge_history import merges_since

T = TypeVar("T")


@dataclass(frozen=True)
class Analysis:
    settings: Settings
    scope: LedgerScope

    @cached_property
    def lineage(self) -> Lineage:
        return read_lineage(self.scope)

    @cached_property
    def teams(self) -> Teams:
        return Teams(self.settings.report.teams, self.lineage)

    @cached_property
    def daily_spend(self) -> float:
        return mean_daily_spend(self.scope)

    @property
    def step_floor(self) -> float:
        return SMALLEST_SHARE * self.daily_spend

    @cached_property
    def histories(self) -> list[History]:
        return read_histories(self.scope, floor=self.step_floor)

    @cached_property
    def merges(self) -> list[LandedMerge]:
        reach = LOOKBACK_DAYS + self.settings.report.deploy_lag_days
        return self.merges_since(self.scope.window.start - timedelta(reach))

    @cached_property
    def steps(self) -> list[CostStep]:
        """Those in the lookback are included."""
        return self.steps_in(self.histories, self.step_floor)

    @cached_property
    def other_steps(self) -> list[CostStep]:
        floor = SMALLEST_OTHER_SHARE * self.daily_spend
        return self.steps_in(read_other_histories(self.scope, floor), floor)

    @cached_property
    def notices(self) -> tuple[str, ...]:
        scope = self.scope
        notices = ledger_notices(scope.marts, scope.window.start, scope.window.end)
        ended = [
            f"{scope.title(platform)} is left out: its last settled day is {days.end}. "
            f"See it with --until {days.end}."
            for platform, days in scope.settled.items()
            if days.end < min(scope.window.start, scope.settled_end)
        ]
        return (*ended, *(notice.message for notice in notices), *self.currency_notices)

    @property
    def currency_notices(self) -> list[str]:
        return [
            f"Spend in {currency} is left out, as currencies are never added: see it with the "
            "setting `report.currency`."
            for currency in self.scope.other_currencies
        ]

    def sources(self, now: datetime) -> tuple[Source, ...]:
        return read_sources(self.scope, now, timedelta(self.settings.report.stale_after_days))

    def merges_since(self, day: date) -> list[LandedMerge]:
        return merges_since(self.settings, day, self.all_nodes)

    def all_nodes(self) -> list[NodeInfo]:
        keys = {*self.lineage.nodes, *read_nodes_that_ran(self.scope)}
        return [self.lineage[key] for key in keys]

    def steps_in(self, histories: list[History], floor: float) -> list[CostStep]:
        blamer = Blamer(
            self.merges,
            self.lineage,
            self.settings.report.deploy_lag_days,
            self.scope.currency,
            partial(read_builds, self.scope),
        )
        return explain_steps(histories, floor, blamer)

    def shareable(self, result: T) -> T:
        return result if self.settings.report.show_emails else without_emails(result)


@contextmanager
def open_analysis(
    settings: Settings, since: date | None = None, until: date | None = None
) -> Iterator[Analysis]:
    with open_marts(settings.home) as marts:
        yield Analysis(settings, open_scope(marts, settings, PLATFORM_TITLES, since, until))
