"""What on-demand BigQuery would record and charge for a list of statements."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from cost_pipeline.demo.bills.workload import HOUR, Statement, hour_of, write_rows
from cost_pipeline.manifest.project import Relation

_MIB = 2**20
_TIB = 2**40
_PRICE_PER_TIB = Decimal("6.25")
_PRICE_PER_GIB_MONTH = Decimal("0.02")
_HOURS_A_MONTH = 730
_EXPORT_DELAY = 5 * HOUR
_MICRO = Decimal("0.000001")
_STATEMENT_TYPES = {
    "select": "SELECT",
    "view": "CREATE_VIEW",
    "table": "CREATE_TABLE_AS_SELECT",
    "merge": "MERGE",
}


def write_bigquery(
    folder: Path,
    statements: Sequence[Statement],
    project: str,
    now: datetime,
    stored_gib: float,
) -> Decimal:
    """Write the jobs and the billing export as they stand at `now`. Returns the bill's total."""
    bill = list(_bill(statements, project, now, stored_gib))
    write_rows(folder / "jobs.jsonl.gz", (_job(statement, project) for statement in statements))
    write_rows(folder / "billing_export.jsonl.gz", bill)
    return sum((Decimal(str(row["cost"])) for row in bill), Decimal(0))


def _billed_bytes(statement: Statement) -> int:
    if not statement.bytes:
        return 0
    return _MIB * max(math.ceil(statement.bytes / _MIB), 10 * max(len(statement.task.reads), 1))


def _job(statement: Statement, project: str) -> dict[str, Any]:
    labels = {
        "dbt": {"dbt_invocation_id": statement.invocation, "job": statement.routine.name},
        "bi": {"looker-context-instance_slug": "sample"},
        "person": {"team": "finance"},
    }[statement.routine.client]
    task = statement.task
    return {
        "region": "US",
        "project_id": project,
        "job_id": statement.id,
        "creation_time": _timestamp(statement.start),
        "start_time": _timestamp(statement.start),
        "end_time": _timestamp(statement.end),
        "user_email": statement.routine.principal,
        "job_type": "QUERY",
        "statement_type": _STATEMENT_TYPES[task.action],
        "priority": "INTERACTIVE",
        "state": "DONE",
        "query": statement.text(),
        "labels": [{"key": key, "value": value} for key, value in labels.items()],
        "cache_hit": False,
        "query_info": {"query_hashes": {"normalized_literals": _query_hash(statement)}},
        "total_bytes_processed": str(statement.bytes),
        "total_bytes_billed": str(_billed_bytes(statement)),
        "total_slot_ms": str(statement.bytes // 50_000),
        "referenced_tables": [_table(relation) for relation in task.reads],
        "destination_table": _table(task.writes) if task.writes else None,
    }


def _query_hash(statement: Statement) -> str:
    return hashlib.sha256(repr((statement.routine.name, statement.task.reads)).encode()).hexdigest()


def _bill(
    statements: Sequence[Statement], project: str, now: datetime, stored_gib: float
) -> Iterator[dict[str, Any]]:
    billed: Counter[datetime] = Counter()
    for statement in statements:
        billed[hour_of(statement.end)] += _billed_bytes(statement)
    hour = min(billed)
    while hour + _EXPORT_DELAY <= now:
        if billed[hour]:
            tib = Decimal(billed[hour]) / _TIB
            yield _charge(project, hour, "Analysis", tib, "tebibyte", _PRICE_PER_TIB)
        held = Decimal(stored_gib) / _HOURS_A_MONTH
        yield _charge(
            project, hour, "Active Logical Storage", held, "gibibyte month", _PRICE_PER_GIB_MONTH
        )
        hour += HOUR


def _charge(
    project: str, hour: datetime, sku: str, amount: Decimal, unit: str, price: Decimal
) -> dict[str, Any]:
    cost = float((amount * price).quantize(_MICRO))
    return {
        "billing_account_id": "000000-000000-000000",
        "service": {"id": "24E6-581D-38E5", "description": "BigQuery"},
        "sku": {"id": sku.upper().replace(" ", "-"), "description": sku},
        "usage_start_time": _timestamp(hour),
        "usage_end_time": _timestamp(hour + HOUR),
        "export_time": _timestamp(hour + _EXPORT_DELAY),
        "project": {
            "id": project,
            "name": project,
            "labels": [{"key": "team", "value": "platform"}],
        },
        "location": {"location": "US"},
        "labels": [],
        "cost": cost,
        "cost_at_list": cost,
        "currency": "USD",
        "currency_conversion_rate": 1,
        "usage": {"amount_in_pricing_units": round(float(amount), 9), "pricing_unit": unit},
        "credits": [],
        "invoice": {"month": f"{hour:%Y%m}"},
        "cost_type": "regular",
    }


def _table(relation: Relation) -> dict[str, str]:
    return dict(zip(("project_id", "dataset_id", "table_id"), relation.parts, strict=True))


def _timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S.%f} UTC"
