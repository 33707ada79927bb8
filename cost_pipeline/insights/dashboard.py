"""Everything that the report shows. Its JSON form redraws the page, so fields are only added."""

from datetime import date, datetime, timedelta
from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.budgets import BudgetStatus, Forecast
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.freshness import Source
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.insights.savings import SavingsReport

SCHEMA_VERSION = 1
UNITS_PER_CURRENCY = 1_000_000


class Share(Struct, frozen=True):
    key: str | None
    cost: Decimal | None


class Cube(Struct, frozen=True, kw_only=True):
    """Spend as series over time, one for each combination of dimensions."""

    buckets: tuple[date, ...]
    """Each bucket's first day. None spans two weeks or two months."""
    is_daily: bool
    labels: dict[str, tuple[str | None, ...]]
    codes: dict[str, list[int]]
    """For each dimension, each series' position in `labels`."""
    costs: list[list[int]]
    """For each series: its first bucket's position, then millionths for each bucket from there."""
    unknown: list[tuple[int, int, bool]]
    """Each series and bucket with spend of unknown cost, and whether the bill's total holds it."""
    folded_nodes: int = 0
    """How many small nodes share one label, to keep the page small."""


class MergeMark(Struct, frozen=True, kw_only=True):
    commit: str
    day: date
    label: str
    title: str
    url: str | None
    nodes: tuple[str, ...]


class OpenTask(Struct, frozen=True, kw_only=True):
    node: str
    message: str
    fix: str
    owner: str | None
    opened_on: date
    merge: str
    url: str | None


class CloudJob(Struct, frozen=True, kw_only=True):
    name: str
    cron: str | None
    commands: tuple[str, ...]
    runs: int
    models_built: int | None
    billable_models: int | None
    meter_cost: Decimal | None
    """In dollars, on dbt Cloud's own bill."""
    warehouse_cost: Decimal | None


class Dashboard(Struct, frozen=True, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    title: str
    generated_at: datetime
    synthetic: bool
    currency: str
    period: Period
    settled_until: date
    total: Decimal | None
    by: dict[str, tuple[Share, ...]]
    """Spend by week, product, client, node type and basis, and the top nodes."""
    why: Explanation
    savings: SavingsReport
    what_if: WhatIf | None
    forecast: Forecast
    budgets: tuple[BudgetStatus, ...]
    merges: tuple[MergeMark, ...]
    open_items: tuple[OpenTask, ...]
    sources: tuple[Source, ...]
    dbt_cloud_jobs: tuple[CloudJob, ...]
    notices: tuple[str, ...]
    cube: Cube

    def is_partial_week(self, monday: str) -> bool:
        first = date.fromisoformat(monday)
        return first < self.period.start or first + timedelta(6) > self.settled_until
