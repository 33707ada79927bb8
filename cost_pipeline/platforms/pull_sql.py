"""What both warehouses' pulls share: their SQL, and how a refused read is narrowed."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.history import Window
from cost_pipeline.store.ingest import query_comment
from cost_pipeline.store.ingest.source_table import Column, Kind, SourceTable

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_UNKNOWN_NAME = re.compile(r"(?:Unrecognized name:|Field name|with name|struct field) `?(\w+)")


def select(
    columns: Sequence[Column],
    values: dict[str, str],
    source: str,
    conditions: Sequence[str],
    dialect: query_comment.RegexDialect = query_comment.SPARK_SQL,
) -> str:
    """Name each column, as the service does unless `values` has other SQL for it."""
    outputs = []
    for column in (column for column in columns if not column.shows):
        value = values.get(column.name, column.path)
        if column.kind is Kind.COMMENT:
            value = query_comment.extract(value, dialect)
        outputs.append(value if value == column.name else f"{value} AS {column.name}")
    where = "\nWHERE " + "\n  AND ".join(conditions) if conditions else ""
    return "SELECT\n  " + ",\n  ".join(outputs) + f"\nFROM {source}{where}"


def within(column: str, window: Window) -> list[str]:
    """The offset is spelled out, because a session's time zone need not be UTC."""
    start, end = (f"TIMESTAMP '{moment}'" for moment in window.times)
    return [f"{column} >= {start}", f"{column} < {end}"]


def read_window(
    table: SourceTable,
    window: Window,
    run: Callable[[Window, Sequence[Column]], Iterator["RecordBatch"]],
) -> Iterator["RecordBatch"]:
    """A read that is too large, or over the byte cap, fails at once: halve it until it fits."""
    try:
        yield from read_known_columns(table.columns, partial(run, window))
    except WarehouseError as error:
        middle = window.start + (window.end - window.start) // 2
        is_too_much = error.reason in ("too_large", "over_cap")
        if not is_too_much or not table.arrival or middle == window.start:
            raise
        yield from read_window(table, Window(window.start, middle), run)
        yield from read_window(table, Window(middle, window.end), run)


def read_known_columns(
    columns: Sequence[Column], read: Callable[[Sequence[Column]], Iterator["RecordBatch"]]
) -> Iterator["RecordBatch"]:
    """Read, leaving out optional columns that this account's table does not have yet."""
    try:
        yield from read(columns)
    except WarehouseError as error:
        unknown = _UNKNOWN_NAME.search(error.detail) if error.reason == "invalid" else None
        kept = [
            c for c in columns if c.required or not unknown or unknown[1] not in c.path.split(".")
        ]
        if len(kept) == len(columns):
            raise
        yield from read_known_columns(kept, read)
