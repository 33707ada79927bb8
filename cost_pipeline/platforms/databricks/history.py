"""Pulls Databricks' system tables."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from cost_pipeline.platforms.databricks.tables import TABLES
from cost_pipeline.platforms.errors import Reason, WarehouseError, needs_extra
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.pull_sql import read_window, select, within
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.store.ingest.source_table import Column

if TYPE_CHECKING:
    from pyarrow import RecordBatch

    from cost_pipeline.platforms.databricks.client import Databricks

BUILD_TABLE = "databricks_queries"
"""The table whose pull the build replaces, and under whose name its success is recorded."""
_PULLED_BESIDE_A_BUILD = (
    BUILD_TABLE,
    *("databricks_warehouses", "databricks_warehouse_events", "databricks_jobs"),
    *("databricks_pipelines", "databricks_clusters", "databricks_served_entities"),
)
_LINEAGE = ("databricks_table_lineage", "databricks_column_lineage")
_TEN_MINUTES = "timestamp_millis(CAST(floor(unix_millis({0}) / 600000) AS BIGINT) * 600000)"
_SUMMARIES = {
    "databricks_machines": {
        "instance_id": "CAST(NULL AS STRING)",
        "start_time": _TEN_MINUTES.format("start_time"),
        "cpu_user_percent": "avg(cpu_user_percent)",
        "cpu_system_percent": "avg(cpu_system_percent)",
        "cpu_wait_percent": "avg(cpu_wait_percent)",
        "mem_used_percent": "max(mem_used_percent)",
        "mem_swap_percent": "max(mem_swap_percent)",
        "machine_minutes": "count(*)",
        "peak_cpu_percent": "max(cpu_user_percent + cpu_system_percent)",
    },
    "databricks_requests": {
        "databricks_request_id": "CAST(NULL AS STRING)",
        "request_time": _TEN_MINUTES.format("request_time"),
        "requests": "count(*)",
        "first_request_time": "min(request_time)",
        "last_request_time": "max(request_time)",
    },
}
"""These have a row for each machine and minute, or each request. Ten minutes travel as one row."""


def connect_databricks(settings: DatabricksSettings) -> "Databricks":
    with needs_extra("databricks"):
        from cost_pipeline.platforms.databricks.client import connect
    return connect(settings)


def pulled_tables(settings: DatabricksSettings) -> tuple[str, ...]:
    return _PULLED_BESIDE_A_BUILD if settings.build_schema else configured_tables(settings)


def configured_tables(settings: DatabricksSettings) -> tuple[str, ...]:
    return tuple(name for name in TABLES if settings.lineage or name not in _LINEAGE)


def pull_query(table: str, window: Window, columns: Sequence[Column] = ()) -> str:
    source, columns = TABLES[table].title, columns or TABLES[table].columns
    if not (arrives := TABLES[table].arrival):
        return select(columns, {}, source, [])
    arrival = "event_date" if table in _LINEAGE else arrives.column
    conditions = within(arrival, window)
    if arrival.endswith("_date"):
        conditions = [f"{arrival} >= DATE '{window.start}'", f"{arrival} < DATE '{window.end}'"]
    if table == "databricks_warehouse_events":
        # A warehouse's state when the window opens is its last event before it.
        is_inside, is_before_end = conditions
        following = "LEAD(event_time) OVER (PARTITION BY warehouse_id ORDER BY event_time)"
        source = f"(SELECT *, {following} AS next_event_time FROM {source}) AS events"
        conditions = [f"(next_{is_inside} OR next_event_time IS NULL)", is_before_end]
    elif table == "databricks_clusters":
        # Each job run has a cluster of its own, but an all-purpose one can be years old.
        conditions[0] = f"({conditions[0]} OR cluster_source IN ('UI', 'API'))"
    elif summary := _SUMMARIES.get(table):
        # By position: the ten minutes have the name of the column that they are made from.
        groups = (str(n) for n, c in enumerate(columns, 1) if c.name in TABLES[table].key)
        return f"{select(columns, summary, source, conditions)}\nGROUP BY {', '.join(groups)}"
    return select(columns, {}, source, conditions)


class DatabricksHistory:
    def __init__(self, connect: Callable[[], "Databricks"]) -> None:
        self.client = functools.cache(connect)

    def scopes(self, table: str) -> tuple[str, ...]:
        return ("",)

    def read(self, table: str, scope: str, window: Window) -> Iterator["RecordBatch"]:
        client = self.client()
        try:
            yield from read_window(
                TABLES[table],
                window,
                lambda days, columns: client.run(pull_query(table, days, columns)),
            )
        except WarehouseError as error:
            # A refused request, unlike a failed statement, already names the warehouse's grant.
            raise (error if "CAN USE" in error.fix else error.advised(read_fixes(table))) from None


def read_fixes(table: str) -> dict[Reason, str]:
    name = TABLES[table].title
    schema = name.rpartition(".")[0]
    otherwise = " Or set `databricks.lineage: false`." if table in _LINEAGE else ""
    grants = (
        "GRANT USE CATALOG ON CATALOG system TO `PRINCIPAL`; "
        f"GRANT USE SCHEMA ON SCHEMA {schema} TO `PRINCIPAL`; "
        f"GRANT SELECT ON TABLE {name} TO `PRINCIPAL`;"
    )
    return {
        "denied": f"Have an admin run: {grants}{otherwise}",
        "not_found": f"Have an account admin enable the system schema {schema}.{otherwise}",
        "invalid": f"{name} is not as this release expects: look for a newer release.",
    }
