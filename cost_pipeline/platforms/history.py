"""What every platform offers the ledger: its source tables, read a window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Protocol

import pyarrow as pa


@dataclass(frozen=True)
class Window:
    """Whole UTC days, up to but not including `end`."""

    start: date
    end: date

    @property
    def times(self) -> tuple[datetime, datetime]:
        return datetime.combine(self.start, time(), UTC), datetime.combine(self.end, time(), UTC)


class History(Protocol):
    """Making one opens no connection: the first `read` does."""

    def scopes(self, table: str) -> tuple[str, ...]:
        """The parts of a table that are read, and can fail, apart: BigQuery's `project/region`."""

    def read(self, table: str, scope: str, window: Window) -> Iterator[pa.RecordBatch]:
        """The rows that arrived in the window, with the ledger's column names."""


@dataclass(frozen=True)
class Arrival:
    column: str
    """When a row reached the table. A correction arrives long after the day that it is about."""
    overlap_days: int
    """How far back to read again: no service says when a day is complete."""


ARRIVALS = {
    "bigquery_jobs": Arrival("creation_time", 2),
    "bigquery_billing": Arrival("export_time", 2),
    "bigquery_reservations": Arrival("period_start", 1),
    "databricks_usage": Arrival("ingestion_date", 3),
    "databricks_queries": Arrival("update_time", 3),
    "databricks_warehouse_events": Arrival("event_time", 3),
    "databricks_table_lineage": Arrival("event_time", 3),
    "databricks_column_lineage": Arrival("event_time", 3),
    "dbt_cloud_runs": Arrival("finished_at", 1),
    "dbt_cloud_builds": Arrival("finished_at", 1),
}
"""The other tables are small, and are read whole."""
