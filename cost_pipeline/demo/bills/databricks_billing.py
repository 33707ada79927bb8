"""Databricks' system tables, and its bill for compute that is paid for while it is up."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from cost_pipeline.demo.bills.workload import HOUR, hour_of, write_rows

Row = dict[str, Any]
Span = tuple[datetime, datetime]
SystemRows = Iterable[tuple[str, Row]]
"""Each row with the name of its table, such as `billing.usage`."""

WORKSPACE = {"account_id": "00000000-0000-0000-0000-000000000000", "workspace_id": "1000000001"}
LONG_AGO = datetime(2025, 1, 1, tzinfo=UTC)
_SKU_AND_PRICE = {
    "SQL": ("PREMIUM_SERVERLESS_SQL_COMPUTE", Decimal("0.70")),
    "JOBS": ("PREMIUM_JOBS_COMPUTE", Decimal("0.15")),
    "ALL_PURPOSE": ("PREMIUM_ALL_PURPOSE_COMPUTE", Decimal("0.55")),
}
_INGESTION_DELAY = 4 * HOUR


def write_system_tables(folder: Path, rows: SystemRows) -> Decimal:
    """Returns the bill's total."""
    tables = defaultdict(list, {"billing.list_prices": list(map(_price, _SKU_AND_PRICE))})
    for table, row in rows:
        tables[table].append(WORKSPACE | row)
    for name, table_rows in tables.items():
        write_rows(folder / f"system.{name}.jsonl.gz", table_rows)
    costs = (
        row["usage_quantity"] * _SKU_AND_PRICE[row["billing_origin_product"]][1]
        for row in tables["billing.usage"]
    )
    return sum(costs, Decimal(0))


def uptime(work: Iterable[Span], auto_stop_minutes: int) -> list[Span]:
    """Compute starts with its first work, and stops once it has had none for that long."""
    spans: list[Span] = []
    for start, end in sorted(work):
        stop = end + timedelta(minutes=auto_stop_minutes)
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], stop))
        else:
            spans.append((start, stop))
    return spans


def cut_at_hours(span: Span) -> Iterator[Span]:
    start, stop = span
    while start < stop:
        end = min(stop, hour_of(start) + HOUR)
        yield start, end
        start = end


def usage(
    product: str, spans: Iterable[Span], dbu_an_hour: float, now: datetime, facts: Row
) -> SystemRows:
    """A row for each hour that the bill holds by `now`. `facts` say whose compute it was."""
    running: dict[datetime, timedelta] = defaultdict(timedelta)
    for start, end in (part for span in spans for part in cut_at_hours(span)):
        running[hour_of(start)] += end - start
    for hour, time in running.items():
        if hour + _INGESTION_DELAY <= now:
            row = {
                **_sku(product),
                "record_id": f"{id_of(str(facts))}-{hour:%Y%m%d%H}",
                "record_type": "ORIGINAL",
                "usage_start_time": hour,
                "usage_end_time": hour + HOUR,
                "usage_date": hour.date(),
                "ingestion_date": (hour + _INGESTION_DELAY).date(),
                "usage_quantity": Decimal(f"{time / HOUR * dbu_an_hour:.6f}"),
                "usage_type": "COMPUTE_TIME",
                "billing_origin_product": product,
                "product_features": {"is_serverless": product == "SQL"},
            }
            yield "billing.usage", row | facts


def id_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _sku(product: str) -> Row:
    return {"sku_name": _SKU_AND_PRICE[product][0], "cloud": "AWS", "usage_unit": "DBU"}


def _price(product: str) -> Row:
    price = _SKU_AND_PRICE[product][1]
    return {
        "account_id": WORKSPACE["account_id"],
        **_sku(product),
        "currency_code": "USD",
        "price_start_time": LONG_AGO,
        "price_end_time": None,
        "pricing": {"default": price, "effective_list": {"default": price}},
    }
