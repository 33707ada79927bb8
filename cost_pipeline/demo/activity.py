"""What the sample company runs: its dbt project, its jobs, its dashboards and its analysts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from graphlib import TopologicalSorter
from pathlib import Path

from cost_pipeline.demo.bills.bigquery import write_bigquery
from cost_pipeline.demo.bills.databricks import Warehouse, write_databricks
from cost_pipeline.demo.bills.databricks_jobs import Job, job_rows
from cost_pipeline.demo.bills.workload import Client, Routine, Task, simulate
from cost_pipeline.manifest.project import Node, Project, Relation

DATABASE = "sampleshop"
_SEED = 1
_WAREHOUSES = (
    Warehouse("transform", "SMALL", 5, "platform"),
    Warehouse("dashboards", "2X_SMALL", 120, "product"),
)
_DATABRICKS_SOURCE = "source.shop.raw.app_events"
UNREAD_MODEL = "model.shop.rpt_legacy_funnel"
_MADE_A_VIEW = "model.shop.int_sessions"
_STORED_GIB = {
    "page_views": 520,
    "app_events": 300,
    "orders": 90,
    "payments": 40,
    "customers": 12,
    "int_sessions": 24,
    "fct_orders": 70,
    "fct_app_activity": 45,
    "dim_customers": 8,
}
_SMALL_TABLE_GIB = 2
_SHARE_READ_BY_AN_INCREMENTAL = 0.2
_SHARE_READ_BY_A_TEST = 0.25
_SECONDS_PER_GIB = 0.9
_WORKING_HOURS = range(8, 18)


def write_bills(
    folder: Path, project: Project, first: date, deployed: date, fixed: date, now: datetime
) -> dict[str, Decimal]:
    """Write both platforms' tables and return each bill's total.

    `project` is as it was before the costly merge, which production runs from `deployed` on.
    From `fixed` on, it no longer builds the model that nobody reads.
    """
    before = _Estate(project)
    after = _Estate(project, views=frozenset({_MADE_A_VIEW}))
    mended = replace(after, stopped=frozenset({UNREAD_MODEL}))
    on_bigquery = [
        replace(before.dbt_job("commerce", range(0, 24, 6), databricks=False), until=deployed),
        replace(
            after.dbt_job("commerce", range(0, 24, 6), databricks=False),
            since=deployed,
            until=fixed,
        ),
        replace(mended.dbt_job("commerce", range(0, 24, 6), databricks=False), since=fixed),
        before.ci_job(),
        before.reader(
            "looker", "bi", "fct_daily_revenue", "fct_channel_sessions", "fct_coupon_usage"
        ),
        replace(before.reader("analysts", "person", "fct_orders", "dim_customers"), chance=0.4),
    ]
    on_databricks = [
        before.dbt_job("app", range(0, 24, 3), databricks=True),
        replace(before.reader("tableau", "bi", "fct_feature_adoption"), chance=0.5),
    ]
    stuck = {deployed + timedelta(days=13): 18.0}
    jobs = [
        Job(101, "Train the churn model", "data-science", [2], 50, workers=47, slow_days=stuck),
        Job(102, "Load partner files", "platform", range(1, 24, 6), 20, 5, "ingest"),
    ]
    return {
        "bigquery": write_bigquery(
            folder / "bigquery",
            simulate(on_bigquery, first, now, _SEED),
            DATABASE,
            now,
            sum(_STORED_GIB.values()),
        ),
        "databricks": write_databricks(
            folder / "databricks",
            simulate(on_databricks, first, now, _SEED),
            _WAREHOUSES,
            now,
            (row for job in jobs for row in job_rows(job, first, now)),
        ),
    }


@dataclass(frozen=True)
class _Estate:
    """The project at the size that the bills pretend it has."""

    project: Project
    views: frozenset[str] = frozenset()
    stopped: frozenset[str] = frozenset()

    def dbt_job(self, name: str, hours: range, *, databricks: bool) -> Routine:
        nodes = self.project.nodes
        order = TopologicalSorter({key: nodes[key].parents for key in sorted(nodes)})
        tasks = tuple(
            self._build(nodes[key])
            for key in order.static_order()
            if nodes[key].resource_type != "source" and self._on_databricks(key) == databricks
            if key not in self.stopped
        )
        return Routine(name, "dbt-prod@example.com", hours, tasks)

    def ci_job(self) -> Routine:
        tasks = (self._build(self.project.nodes["model.shop.fct_daily_revenue"]),)
        unwritten = tuple(replace(task, writes=None) for task in tasks)
        return Routine(
            "ci", "dbt-ci@example.com", _WORKING_HOURS, unwritten, target="ci", chance=0.25
        )

    def reader(self, name: str, client: Client, *models: str) -> Routine:
        nodes = [self.project.nodes[f"model.shop.{model}"] for model in models]
        tasks = tuple(self._scan([node], 1) for node in nodes)
        hours = [hour + 0.5 for hour in _WORKING_HOURS]
        return Routine(
            name,
            f"{name}@example.com",
            hours,
            tasks,
            client=client,
            warehouse="dashboards",
            weekend_chance=0.1,
        )

    def _build(self, node: Node) -> Task:
        if self._is_view(node):
            return Task(0, 1, node.unique_id, "view", writes=node.relation)
        tables = [table for parent in node.parents for table in self._tables_behind(parent)]
        scan = replace(self._scan(tables, self._share_read(node)), node=node.unique_id)
        if node.resource_type == "test":
            return scan
        return replace(
            scan,
            action="merge" if node.is_incremental else "table",
            writes=node.relation,
        )

    def _share_read(self, node: Node) -> float:
        if self.views.intersection(node.parents):
            # The view reads four columns. A reader pays for the one it groups by, and for its own.
            if node.resource_type != "test":
                return 3 / 4
            return 1 / 4 if node.name.endswith("session_id") else 2 / 4
        if node.resource_type == "test":
            return _SHARE_READ_BY_A_TEST
        return _SHARE_READ_BY_AN_INCREMENTAL if node.is_incremental else 1

    def _scan(self, tables: list[Node], share: float) -> Task:
        gib = share * sum(_STORED_GIB.get(table.name, _SMALL_TABLE_GIB) for table in tables)
        reads: tuple[Relation, ...] = tuple(t.relation for t in tables if t.relation)
        return Task(gib, 2 + gib * _SECONDS_PER_GIB, reads=reads)

    def _tables_behind(self, key: str) -> Iterator[Node]:
        node = self.project.nodes[key]
        if not self._is_view(node):
            yield node
            return
        for parent in node.parents:
            yield from self._tables_behind(parent)

    def _is_view(self, node: Node) -> bool:
        return node.config.materialized == "view" or node.unique_id in self.views

    def _on_databricks(self, key: str) -> bool:
        parents = self.project.nodes[key].parents
        return key == _DATABRICKS_SOURCE or any(map(self._on_databricks, parents))
