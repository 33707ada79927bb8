"""What serverless Databricks SQL warehouses would record and charge for a list of statements."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from cost_pipeline.demo.bills.workload import HOUR, Statement, hour_of, write_rows

_WORKSPACE = {"account_id": "00000000-0000-0000-0000-000000000000", "workspace_id": "1000000001"}
_SKU = {"sku_name": "PREMIUM_SERVERLESS_SQL_COMPUTE", "cloud": "AWS", "usage_unit": "DBU"}
_PRICE_PER_DBU = Decimal("0.70")
_DBU_AN_HOUR = {"2X_SMALL": 4, "X_SMALL": 6, "SMALL": 12, "MEDIUM": 24, "LARGE": 40}
_INGESTION_DELAY = 4 * HOUR
_MILLISECOND = timedelta(milliseconds=1)
_CLIENTS = {"dbt": "Databricks Dbt", "bi": "Tableau", "person": "Databricks SQL Editor"}
_STATEMENT_TYPES = {"select": "SELECT", "view": "CREATE", "table": "REPLACE", "merge": "MERGE"}

_Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Warehouse:
    name: str
    size: str
    auto_stop_minutes: int


def write_databricks(
    folder: Path, statements: Sequence[Statement], warehouses: Sequence[Warehouse], now: datetime
) -> Decimal:
    """Write the system tables as they stand at `now`. Returns the bill's total."""
    first = hour_of(statements[0].start)
    uptime = {warehouse: _uptime(warehouse, statements) for warehouse in warehouses}
    usage = [row for warehouse, spans in uptime.items() for row in _usage(warehouse, spans, now)]
    tables: dict[str, Any] = {
        "billing.usage": usage,
        "billing.list_prices": [_price(first - timedelta(days=365))],
        "query.history": map(_history, statements),
        "compute.warehouses": (_definition(warehouse, first) for warehouse in warehouses),
        "compute.warehouse_events": (
            row for warehouse, spans in uptime.items() for row in _events(warehouse, spans, now)
        ),
        "access.table_lineage": (row for statement in statements for row in _lineage(statement)),
    }
    for name, rows in tables.items():
        write_rows(folder / f"system.{name}.jsonl.gz", rows)
    return _PRICE_PER_DBU * Decimal(sum(row["usage_quantity"] for row in usage))


def _uptime(warehouse: Warehouse, statements: Sequence[Statement]) -> list[_Span]:
    """A warehouse starts with a statement, and stops once none has run for its auto-stop time."""
    spans: list[_Span] = []
    for statement in statements:
        if statement.routine.warehouse != warehouse.name:
            continue
        stop = statement.end + timedelta(minutes=warehouse.auto_stop_minutes)
        if spans and statement.start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], stop))
        else:
            spans.append((statement.start, stop))
    return spans


def _usage(warehouse: Warehouse, spans: list[_Span], now: datetime) -> Iterator[dict[str, Any]]:
    running: dict[datetime, timedelta] = defaultdict(timedelta)
    for start, stop in spans:
        hour = hour_of(start)
        while hour < stop:
            running[hour] += min(stop, hour + HOUR) - max(start, hour)
            hour += HOUR
    for hour, time in running.items():
        if hour + _INGESTION_DELAY <= now:
            yield {
                **_WORKSPACE,
                **_SKU,
                "record_id": f"{_id(warehouse.name)}-{hour:%Y%m%d%H}",
                "record_type": "ORIGINAL",
                "usage_start_time": hour,
                "usage_end_time": hour + HOUR,
                "usage_date": hour.date(),
                "ingestion_date": (hour + _INGESTION_DELAY).date(),
                "usage_quantity": Decimal(f"{time / HOUR * _DBU_AN_HOUR[warehouse.size]:.6f}"),
                "usage_type": "COMPUTE_TIME",
                "billing_origin_product": "SQL",
                "usage_metadata": {"warehouse_id": _id(warehouse.name)},
                "identity_metadata": {"owned_by": "platform@example.com"},
                "product_features": {"is_serverless": True},
                "custom_tags": {},
            }


def _events(warehouse: Warehouse, spans: list[_Span], now: datetime) -> Iterator[dict[str, Any]]:
    for start, stop in spans:
        for moment, event, clusters in ((start, "RUNNING", 1), (stop, "STOPPED", 0)):
            if moment <= now:
                yield {
                    **_WORKSPACE,
                    "warehouse_id": _id(warehouse.name),
                    "event_type": event,
                    "cluster_count": clusters,
                    "event_time": moment,
                }


def _history(statement: Statement) -> dict[str, Any]:
    routine = statement.routine
    duration = (statement.end - statement.start) // _MILLISECOND
    return {
        **_WORKSPACE,
        "statement_id": statement.id,
        "session_id": statement.id,
        "executed_by": routine.principal,
        "executed_as": routine.principal,
        "execution_status": "FINISHED",
        "compute": {"type": "WAREHOUSE", "warehouse_id": _id(routine.warehouse)},
        "statement_text": statement.text(invocation_id=statement.invocation),
        "statement_type": _STATEMENT_TYPES[statement.step.action],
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


def _lineage(statement: Statement) -> Iterator[dict[str, Any]]:
    target = statement.step.writes
    for index, source in enumerate(statement.step.reads):
        yield {
            **_WORKSPACE,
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


def _definition(warehouse: Warehouse, since: datetime) -> dict[str, Any]:
    return {
        **_WORKSPACE,
        "warehouse_id": _id(warehouse.name),
        "warehouse_name": warehouse.name,
        "warehouse_type": "SERVERLESS",
        "warehouse_size": warehouse.size,
        "min_clusters": 1,
        "max_clusters": 1,
        "auto_stop_minutes": warehouse.auto_stop_minutes,
        "change_time": since,
        "delete_time": None,
    }


def _price(since: datetime) -> dict[str, Any]:
    return {
        "account_id": _WORKSPACE["account_id"],
        **_SKU,
        "currency_code": "USD",
        "price_start_time": since,
        "price_end_time": None,
        "pricing": {"default": _PRICE_PER_DBU, "effective_list": {"default": _PRICE_PER_DBU}},
    }


def _id(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]
