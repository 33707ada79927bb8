"""Recognizes exported tables by their columns, and explains the ones that cannot be loaded."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from cost_pipeline.errors import InputError
from cost_pipeline.store.conversions import BAD_VALUE
from cost_pipeline.store.database import Connection, memory_connection
from cost_pipeline.store.scans import EXPORT_AGAIN, Scan, json_fields, read_head, scan_file
from cost_pipeline.store.selection import best_table, missing_columns
from cost_pipeline.store.source_table import SourceTable

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
_ARTIFACT = re.compile(r'\s*\{\s*"(metadata|nodes|child_map|disabled|sources)"\s*:')
_OTHER_ARTIFACT = re.compile(r"schemas\.getdbt\.com/dbt/(?!manifest)")


class UntidyError(InputError):
    """What DuckDB says of a CSV file with mixed line ends or lines of spaces."""


@dataclass(frozen=True)
class Input:
    """Rows for one table, from a file or a pull."""

    name: str
    table: SourceTable
    scan: Scan


def find_exports(paths: Iterable[Path], ignore: Path | None = None) -> list[Path]:
    """The files given, and those in the folders given that hold a table or a manifest."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.", "Check the path.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a pipe or device.", "Save the export to a file first.")
        files = sorted(_exports_in(path, ignore)) if path.is_dir() else [path]
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def is_manifest(path: Path) -> bool:
    head = read_head(path)
    return bool(_ARTIFACT.match(head)) and not _OTHER_ARTIFACT.search(head[:500])


def recognize(path: Path) -> SourceTable | None:
    """The table that a file holds; None if it has no rows to tell by."""
    with memory_connection() as connection, tempfile.TemporaryDirectory() as scratch:
        found = open_export(connection, path, Path(scratch))
    return found.table if found else None


def open_export(connection: Connection, path: Path, scratch: Path) -> Input | None:
    with explained(str(path), path):
        if not read_head(path).strip():
            if path.stat().st_size == 0:
                raise InputError(f"{path} is empty.", EXPORT_AGAIN)
            return None
        scan = scan_file(connection, path, scratch, lambda names: bool(best_table(names)))
        if scan.format == "json" and not scan.fields:
            return None
        table = best_table([field.name for field in scan.fields])
        if table is None:
            listed = ", ".join(field.name[:40] for field in scan.fields[:6])
            raise InputError(
                f"{path} is not a table that the ledger reads: its columns begin {listed}.",
                "docs/import.md lists the tables, with a query that exports each.",
            )
        needs_every_key = any(column.shows for column in table.columns)
        if scan.format == "json" and (needs_every_key or missing_columns(table, scan.fields)):
            scan = replace(scan, fields=json_fields(connection, scan.path, scan.options))
    return checked_input(str(path), table, scan)


def checked_input(name: str, table: SourceTable, scan: Scan) -> Input:
    if missing := missing_columns(table, scan.fields):
        listed = ", ".join(f"`{column}`" for column in missing)
        raise InputError(
            f"{name} holds {table.title}, but has no column {listed}.",
            "Export it with the query in docs/import.md, which keeps each array in one column.",
        )
    return Input(name, table, scan)


@contextmanager
def explained(name: str, file: Path) -> Iterator[None]:
    """Turn DuckDB's complaints about an input into ours. Its own quote rows, SQL text included."""
    try:
        yield
    except (duckdb.IOException, duckdb.InvalidInputException, duckdb.ConversionException) as error:
        message = str(error)
        if BAD_VALUE in message:
            fault = message.partition(BAD_VALUE)[2].splitlines()[0]
            raise InputError(f"In {name}, {fault}.", EXPORT_AGAIN) from None
        about_input = file.name in message or "gzip" in message.lower()
        if isinstance(error, duckdb.IOException) and not about_input:
            raise
        is_untidy = re.search(r"reached an invalid state|Found: 1\b", message)
        kind = UntidyError if is_untidy else InputError
        raise kind(f"{name} {_damage(message)}.", EXPORT_AGAIN) from None


def _damage(message: str) -> str:
    line = re.search(r"(?:on Line:|in line|record/value) (\d+)", message)
    place = f" near row {line[1]}" if line else ""
    if "Invalid unicode" in message or "invalid UTF-8" in message:
        return f"is not UTF-8 text{place}"
    if re.search("maximum.(line|object).size", message, re.IGNORECASE):
        return f"has a row over 16 MiB{place}"
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return f"is truncated or damaged{place}, which has {widths[2]} of {widths[1]} fields"
    return f"is truncated or damaged{place}"


def _exports_in(folder: Path, ignore: Path | None) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or (ignore and path.resolve() == ignore.resolve()):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _exports_in(path, ignore)
        elif path.is_file() and _holds_data(path):
            yield path


def _holds_data(path: Path) -> bool:
    """A folder of exports may also hold notes, queries and other JSON documents."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    head = read_head(path)
    if _ARTIFACT.match(head):
        return is_manifest(path)
    is_document = suffix == ".json" and head.lstrip().startswith("{") and "\n{" not in head
    if head.startswith("PAR1") or (suffix in _TABLE_SUFFIXES and not is_document):
        return True
    # BigQuery's export shards have no suffix.
    could_be = is_document or suffix in ("", ".txt") or suffix[1:].isdigit()
    return could_be and bool(best_table(re.findall(r"\w+", head)))
