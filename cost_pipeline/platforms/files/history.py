"""The embedded `files` warehouse: a folder of exports, pulled by window like a live service."""

import difflib
import functools
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.ingest import loading
from cost_pipeline.store.ingest.export_files import read_head
from cost_pipeline.store.ingest.exports import find_exports, is_manifest, open_export, recognize
from cost_pipeline.store.ingest.selection import best_table
from cost_pipeline.store.ingest.source_table import ABSENT, Kind, SourceTable, Tables
from cost_pipeline.store.ingest.synthetic import refuse_synthetic


class FilesHistory:
    def __init__(self, folder: Path, home: Path, tables: Tables = TABLES) -> None:
        self._folder = folder
        self._home = home
        self._tables = tables

    def scopes(self, table: str) -> tuple[str, ...]:
        """None for a table with no file, so that it does not count as read and found empty."""
        return ("",) if table in self._files else ()

    def read(self, table: str, scope: str, window: Window) -> Iterator[pa.RecordBatch]:
        source = TABLES[table]
        with memory_connection() as connection, tempfile.TemporaryDirectory() as scratch:
            connection.execute(f"create schema raw; {source.ddl}")
            inputs = []
            for path in self._files[table]:
                refuse_synthetic(path, self._home)
                if export := open_export(connection, path, Path(scratch), TABLES):
                    inputs.append(replace(export, where=_arrived(source, window)))
            loading.insert(connection, inputs, Path(scratch), first_id=1)
            yield from connection.sql(_as_pulled(source)).to_arrow_reader()

    @functools.cached_property
    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        unreadable = []
        for path in find_exports([self._folder], TABLES):
            try:
                if not is_manifest(path) and (table := recognize(path, TABLES)):
                    files.setdefault(table.name, []).append(path)
            except InputError:
                unreadable.append(path)
        # Each goes to one table, whose read then fails and names it. The other tables are pulled.
        for path in unreadable:
            files.setdefault(self._likeliest_table(path, files), []).append(path)
        return files

    def _likeliest_table(self, path: Path, files: dict[str, list[Path]]) -> str:
        """By the column names at the start of a damaged file, or else by its name."""
        with suppress(InputError):
            if table := best_table(TABLES, re.findall(r"\w+", read_head(path))):
                return table.name
        names = {name: name for name in self._tables}
        names |= {_stem(file): name for name in self._tables for file in files.get(name, ())}
        return names[difflib.get_close_matches(_stem(path), names, n=1, cutoff=0)[0]]


def _stem(path: Path) -> str:
    """`jobs-2026-03-08.jsonl.gz` gives `jobs`."""
    return "_".join(re.findall("[a-z]+", re.sub(r"(\.\w+)?(\.gz)?$", "", path.name.lower())))


def _arrived(table: SourceTable, window: Window) -> str:
    condition = "true"
    if table.arrival and table.days:
        arrival = f"coalesce({table.arrival.column}, {table.days[1]})"
        condition = f"{arrival} < '{window.end}'"
        if not table.lasts:
            condition += f" and {arrival} >= '{window.start}'"
    return condition


def _as_pulled(table: SourceTable) -> str:
    # The loader takes relations in BigQuery's shape, and joins whichever parts it is given.
    outputs = ", ".join(
        f"list_transform({column.name}, lambda name: {{'table_id': name}}) as {column.name}"
        if column.kind is Kind.RELATIONS
        else column.name
        for column in table.columns
    )
    # A row with no key counts as often as it appears in any one file, though files overlap.
    once = f"distinct on ({', '.join(table.key)}, occurrence)" if table.repeats else ""
    return f"select {once} {outputs}, {ABSENT} from raw.{table.name}"
