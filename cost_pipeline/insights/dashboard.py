"""Everything that the report shows. Its JSON form redraws the page, so fields are only added."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.alerts import Source
from cost_pipeline.insights.budgets import BudgetStatus, Forecast
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.insights.savings import SavingsReport

SCHEMA_VERSION = 1
UNITS_PER_CURRENCY = 1_000_000
BILLED_DIRECTLY = "billed directly"
"""The basis that people see for spend with no query whose workload is known."""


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
    """How many small workloads share a label with others, to keep the page small."""
    names: tuple[str | None, ...] = ()
    """The name of each workload in `labels`. A node has none: its id holds it."""
    tests: list[tuple[int, int]] = []
    """Each test and the node that it tests, as positions among the workloads."""
    reads: list[tuple[int, int]] = []
    """Each reader and a node that it reads, likewise."""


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
    team: str | None = None
    """The page holds only this team's spend."""
    generated_at: datetime
    synthetic: bool
    currency: str
    period: Period
    settled_from: date | None = None
    """An export that begins during a day leaves that day partial."""
    settled_until: date
    total: Decimal | None
    by: dict[str, tuple[Share, ...]]
    """Spend by week, team, product, client, node type and basis, and top workloads and nodes.

    `team_with_shared` is there when the settings spread any cost.
    """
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
        start = max(self.period.start, self.settled_from or date.min)
        return first < start or first + timedelta(6) > self.settled_until


def with_workloads(report: Dashboard) -> Dashboard:
    """Bring up to date a report from before workloads, whose only workloads are its nodes."""
    cube, why = report.cube, report.why
    if "workload" in cube.labels:
        return report
    teams: dict[str | None, Decimal] = defaultdict(Decimal)
    for code, costs in zip(cube.codes["team"], cube.costs, strict=True):
        teams[cube.labels["team"][code]] += Decimal(sum(costs[1:])) / UNITS_PER_CURRENCY
    by_team = tuple(Share(*each) for each in sorted(teams.items(), key=lambda each: -each[1]))
    cube = replace(
        cube,
        labels=cube.labels | {"workload": cube.labels["node"], "stage": (None,)},
        codes=cube.codes | {"workload": cube.codes["node"], "stage": [0] * len(cube.costs)},
        names=(None,) * len(cube.labels["node"]),
    )
    steps, others = (
        tuple(replace(step, subject=step.node, name=short_name(step.node)) for step in each)
        for each in (why.steps, why.other_steps)
    )
    why = replace(why, steps=steps, other_steps=others)
    by = report.by | {"workload": report.by["node"], "team": by_team}
    return replace(report, cube=cube, why=why, by=by)
