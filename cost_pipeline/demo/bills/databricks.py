"""What serverless Databricks SQL warehouses would record and charge for a list of statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path

from cost_pipeline.demo.bills.databricks_billing import (
    LONG_AGO,
    Row,
    Span,
    SystemRows,
    id_of,
    uptime,
    usage,
    write_system_tables,
)
from cost_pipeline.demo.bills.workload import Statement

_DBU_AN_HOUR = {"2X_SMALL": 4, "X_SMALL": 6, "SMALL": 12, "MEDIUM": 24, "LARGE": 40}
_MILLISECOND = timedelta(milliseconds=1)
_CLIENTS = {"dbt": "Databricks Dbt", "bi": "Tableau", "person": "Databricks SQL Editor"}
_STATEMENT_TYPES = {"select": "SELECT", "view": "CREATE", "table": "REPLACE", "merge": "MERGE"}


@dataclass(frozen=True)
class Warehouse:
    name: str
    size: str
    auto_stop_minutes: int
    team: str | None = None


def write_databricks(
    folder: Path,
    statements: Sequence[Statement],
    warehouses: Sequence[Warehouse],
    now: datetime,
    other_compute: SystemRows = (),
) -> Decimal:
    """Write the system tables as they stand at `now`. Returns the bill's total."""
    return write_system_tables(folder, chain(_rows(statements, warehouses, now), other_compute))


def _rows(
    statements: Sequence[Statement], warehouses: Sequence[Warehouse], now: datetime
) -> SystemRows:
    for statement in statements:
        yield "query.history", _history(statement)
        yield from (("access.table_lineage", row) for row in _lineage(statement))
    for warehouse in warehouses:
        work = ((s.start, s.end) for s in statements if s.routine.warehouse == warehouse.name)
        spans = uptime(work, warehouse.auto_stop_minutes)
        spender = {
            "usage_metadata": {"warehouse_id": id_of(warehouse.name)},
            "identity_metadata": {"owned_by": "platform@example.com"},
            "custom_tags": {"team": warehouse.team} if warehouse.team else {},
        }
        yield "compute.warehouses", _definition(warehouse)
        yield from (("compute.warehouse_events", row) for row in _events(warehouse, spans, now))
        yield from usage("SQL", spans, _DBU_AN_HOUR[warehouse.size], now, spender)


def _events(warehouse: Warehouse, spans: list[Span], now: datetime) -> Iterator[Row]:
    for start, stop in spans:
        for moment, event, clusters in ((start, "RUNNING", 1), (stop, "STOPPED", 0)):
            if moment <= now:
                yield {
                    "warehouse_id": id_of(warehouse.name),
                    "event_type": event,
                    "cluster_count": clusters,
                    "event_time": moment,
                }


def _history(statement: Statement) -> Row:
    routine = statement.routine
    duration = (statement.end - statement.start) // _MILLISECOND
    return {
        "statement_id": statement.id,
        "session_id": statement.id,
        "executed_by": routine.principal,
        "executed_as": routine.principal,
        "execution_status": "FINISHED",
        "compute": {"type": "WAREHOUSE", "warehouse_id": id_of(routine.warehouse)},
        "statement_text": statement.text(invocation_id=statement.invocation),
        "statement_type": _STATEMENT_TYPES[statement.task.action],
        "client_application": _CLIENTS[routine.client],
        "start_time": statement.start,
        "end_time": statement.end,
        "update_time": statement.end,
        "total_duration_ms": duration,
        "execution_duration_ms": duration,
        "total_task_duration_ms": duration * 8,
        "read_bytes": statement.bytes,
        "from_result_cache": False,
        "query_tags": {"job": routine.name} if routine.client == "dbt" else {},
    }


def _lineage(statement: Statement) -> Iterator[Row]:
    target = statement.task.writes
    for index, source in enumerate(statement.task.reads):
        yield {
            "record_id": f"{statement.id}-{index}",
            "statement_id": statement.id,
            "entity_type": None,
            "created_by": statement.routine.principal,
            "event_time": statement.end,
            "event_date": statement.end.date(),
            "direct_access": True,
            "source_table_full_name": str(source),
            "source_type": "TABLE",
            "target_table_full_name": str(target) if target else None,
        }


def _definition(warehouse: Warehouse) -> Row:
    return {
        "warehouse_id": id_of(warehouse.name),
        "warehouse_name": warehouse.name,
        "warehouse_type": "SERVERLESS",
        "warehouse_size": warehouse.size,
        "min_clusters": 1,
        "max_clusters": 1,
        "auto_stop_minutes": warehouse.auto_stop_minutes,
        "tags": {"team": warehouse.team} if warehouse.team else {},
        "change_time": LONG_AGO,
        "delete_time": None,
    }
