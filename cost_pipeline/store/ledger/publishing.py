"""Writes the marts out for readers. A mart with a row per day is rewritten by changed month."""

import time
import uuid
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec

from cost_pipeline.atomic_files import flush, replace_file
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import Connection, has_table, sql_string
from cost_pipeline.store.layout import marts_folder
from cost_pipeline.store.ledger import naming_inputs
from cost_pipeline.store.ledger.dbt_project import Mart, marts
from cost_pipeline.store.ledger.warehouse_marts import all_rows
from cost_pipeline.store.queries.marts import (
    DEFINITIONS,
    FORMAT,
    INDEX,
    DamagedMartsError,
    Index,
    read_index,
    seal_of,
)

PARQUET = "format parquet, parquet_version v2, compression lz4, dictionary_size_limit 61440"
"""Workloads repeat from day to day. In a dictionary, each is unpacked and hashed only once."""
_PARQUET_OF_EVENTS = "format parquet, parquet_version v2, compression lz4, row_group_size 61440"
"""For a mart with a row for each statement or build. Its ids and times never repeat, so trying a
large dictionary on them would only add a third to the time."""
_WRITERS = 3
_GRACE_SECONDS = 600
"""How long a replaced file stays for the readers that have already opened the ledger."""


def publish(connection: Connection, settings: Settings, changed_months: Collection[date]) -> None:
    """A file that is missing or damaged is written again, whatever its month."""
    folder = marts_folder(settings.home)
    earlier = _earlier_index(settings.home)
    seals = {name: seal for name, seal in earlier.seals.items() if seal == seal_of(folder / name)}
    files: dict[str, dict[str, str]] = {}
    to_write = {}
    for mart in marts():
        files[mart.name] = {}
        has_events = any(
            column["name"] in ("statement_id", "started_at") for column in mart.columns
        )
        for part, (month, rows) in _parts(connection, mart).items():
            name = earlier.files.get(mart.name, {}).get(part)
            if not (name and month and month not in changed_months and name in seals):
                name = f"{mart.name}-{part}-{uuid.uuid4().hex[:8]}.parquet"
                to_write[folder / name] = rows, _PARQUET_OF_EVENTS if has_events else PARQUET
            files[mart.name][part] = name
    name = f"{DEFINITIONS}-rest-{uuid.uuid4().hex[:8]}.parquet"
    files[DEFINITIONS] = {"rest": name}
    to_write[folder / name] = f"from raw.{DEFINITIONS}", PARQUET

    def write(file: Path) -> None:
        rows, options = to_write[file]
        with connection.cursor() as cursor:
            cursor.execute(f"copy ({rows}) to {sql_string(file)} ({options})")
        flush(file)
        seals[file.name] = seal_of(file)

    # Most files are too small for DuckDB to share among threads, and each waits for the disk.
    with ThreadPoolExecutor(_WRITERS) as pool:
        list(pool.map(write, to_write))
    seals = {name: seals[name] for name in sorted(_names(files))}
    index = Index(FORMAT, datetime.now(UTC), files, seals, naming_inputs.fingerprint(settings))
    replace_file(folder / INDEX, msgspec.json.encode(index))
    _retire(folder, _names(earlier.files), _names(files))


def _earlier_index(home: Path) -> Index:
    try:
        return read_index(home)
    except (FileNotFoundError, DamagedMartsError):
        return Index(FORMAT, datetime.now(UTC), {})


def _parts(connection: Connection, mart: Mart) -> dict[str, tuple[date | None, str]]:
    """The month and the query of each file. `rest` keeps the columns of a mart with no rows."""
    if not has_table(connection, mart.name):  # of a platform that is not used
        nulls = ", ".join(f'null::{c["data_type"]} as "{c["name"]}"' for c in mart.columns)
        return {"rest": (None, f"select {nulls} limit 0")}
    rows = f"from {all_rows(connection, mart.name)}"
    if not mart.is_by_day:
        return {"rest": (None, rows)}
    months = f"select distinct date_trunc('month', day)::date from (select distinct day {rows})"
    return {"rest": (None, f"{rows} limit 0")} | {
        f"{month:%Y-%m}": (
            month,
            f"{rows} where day between '{month}' and last_day(date '{month}')",
        )
        for (month,) in sorted(connection.execute(months).fetchall())
    }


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
