"""Writes the marts out for readers. A mart with a row per day is rewritten by changed month."""

import time
import uuid
from collections.abc import Collection
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec

from cost_pipeline.drafts import flush, replace_file
from cost_pipeline.store.database import Connection, sql_string
from cost_pipeline.store.layout import dbt_project_folder, marts_folder
from cost_pipeline.store.marts import FORMAT, INDEX, Index, has_marts, read_index
from cost_pipeline.store.warehouse_marts import all_rows

_BY_MONTH = frozenset(
    {"fct_statement_costs", "fct_builds", "fct_costs", "fct_reads", "fct_writes"}
    | {"fct_uptime", "fct_idle_periods"}
)
_GRACE_SECONDS = 600
"""How long a replaced file stays for the readers that have already opened the ledger."""


def publish(connection: Connection, home: Path, changed_months: Collection[date]) -> None:
    folder = marts_folder(home)
    earlier = read_index(home).files if has_marts(home) else {}
    known = connection.execute("select distinct date_trunc('month', day)::date from raw.days")
    months = sorted(month for (month,) in known.fetchall())

    def write(mart: str, part: str, condition: str) -> str:
        rows = all_rows(connection, mart)
        name = f"{mart}-{part}-{uuid.uuid4().hex[:8]}.parquet"
        connection.execute(
            f"copy (from {rows} where {condition}) to {sql_string(folder / name)} (format parquet)"
        )
        flush(folder / name)
        return name

    files = {}
    for mart in mart_names():
        parts = {"rest": write(mart, "rest", "false" if mart in _BY_MONTH else "true")}
        for month in months if mart in _BY_MONTH else ():
            part, within = f"{month:%Y-%m}", f"day between '{month}' and last_day(date '{month}')"
            kept = earlier.get(mart, {}).get(part)
            if kept and month not in changed_months and (folder / kept).exists():
                parts[part] = kept
            elif connection.execute(
                f"select 1 from {all_rows(connection, mart)} where {within} limit 1"
            ).fetchall():
                parts[part] = write(mart, part, within)
        files[mart] = parts

    replace_file(folder / INDEX, msgspec.json.encode(Index(FORMAT, datetime.now(UTC), files)))
    _retire(folder, _names(earlier), _names(files))


def mart_names() -> list[str]:
    return sorted(file.stem for file in (dbt_project_folder() / "models" / "marts").glob("*.sql"))


def _names(files: dict[str, dict[str, str]]) -> set[str]:
    return {name for parts in files.values() for name in parts.values()}


def _retire(folder: Path, earlier: set[str], current: set[str]) -> None:
    for file in folder.glob("*-*.parquet"):
        if file.name in current:
            continue
        if file.name in earlier:
            file.touch()
        elif file.stat().st_mtime < time.time() - _GRACE_SECONDS:
            file.unlink()
