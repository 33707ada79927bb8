"""Recognizes exported tables by their columns, and explains the ones that cannot be loaded."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import is_gzip
from cost_pipeline.store.database import Connection, memory_connection
from cost_pipeline.store.ingest import export_files
from cost_pipeline.store.ingest.conversions import BAD_VALUE
from cost_pipeline.store.ingest.export_files import EXPORT_AGAIN, read_head
from cost_pipeline.store.ingest.scans import Scan, json_fields, scan_parquet, scan_text, tidy_csv
from cost_pipeline.store.ingest.selection import best_table, missing_columns, select_rows
from cost_pipeline.store.ingest.source_table import SourceTable, Tables
from cost_pipeline.store.ingest.spellings import respelled

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
_ARTIFACT = re.compile(r'\s*\{\s*"(metadata|nodes|child_map|disabled|sources)"\s*:')
_MISREAD_BY_DUCKDB = re.compile(rb"\xff\xfe|\xfe\xff|.?\0|\xef\xbb\xbf\s*[\[{]")
"""UTF-16, and JSON after a byte order mark: it would not say that the encoding is at fault."""
_ABOUT_INPUT = (
    *(duckdb.IOException, duckdb.InvalidInputException, duckdb.ConversionException),
    duckdb.Error,  # The Parquet reader's complaints have no class of their own.
)
_LONG_ROW = re.compile(r"(?i)maximum.(line|object).size|Parallel CSV Reader")
"""The second is how DuckDB gives up on a line that spans several of its buffers."""
_OTHER_ARTIFACT = re.compile(r"schemas\.getdbt\.com/dbt/(?!manifest)")


class UnknownTableError(InputError):
    """A readable file, of a table that the ledger has no use for."""


class _UntidyError(InputError):
    """DuckDB takes only UTF-8, and CSV with one kind of line end and no lines of spaces."""


class _BadValueError(InputError):
    pass


@dataclass(frozen=True)
class Input:
    """Rows for one table, from a file or a pull."""

    name: str
    table: SourceTable
    scan: Scan
    is_live: bool = False
    """The rows come straight from the service."""
    is_tidied: bool = False
    where: str = "true"
    """SQL for which of the rows are wanted."""


def find_exports(paths: Iterable[Path], tables: Tables, ignore: Path | None = None) -> list[Path]:
    """The files given, and those in the folders given that hold a table or a manifest."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.", "Check the path.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a pipe or device.", "Save the export to a file first.")
        files = sorted(_exports_in(path, tables, ignore)) if path.is_dir() else [path]
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def is_manifest(path: Path) -> bool:
    head = read_head(path)
    return bool(_ARTIFACT.match(head)) and not _OTHER_ARTIFACT.search(head[:500])


def recognize(path: Path, tables: Tables) -> SourceTable | None:
    """The table that a file holds; None if it is none of these, or has no rows to tell by."""
    with memory_connection() as connection, tempfile.TemporaryDirectory() as scratch:
        try:
            found = open_export(connection, path, Path(scratch), tables)
        except UnknownTableError:
            return None
    return found.table if found else None


def open_export(connection: Connection, path: Path, scratch: Path, tables: Tables) -> Input | None:
    head = export_files.head_bytes(path)
    if not head and not is_gzip(path):
        raise InputError(f"{path} is empty.", EXPORT_AGAIN)
    if len(head) < export_files.HEAD_BYTES and not read_head(path).strip():
        return None  # For no rows, `bq` prints an empty line and an export packs nothing.
    export_files.refuse_other_formats(path)
    if head.startswith(b"PAR1") and is_gzip(path):
        return _opened(connection, str(path), export_files.unpacked_copy(path, scratch), tables)
    if not _MISREAD_BY_DUCKDB.match(head):
        with suppress(_UntidyError):
            return _opened(connection, str(path), path, tables)
    return _tidied(connection, path, scratch, tables)


def read_rows(
    connection: Connection,
    source: Input,
    scratch: Path,
    statement: str,
    *,
    is_misspelled: bool = False,
) -> None:
    """Run `statement`, which lacks its FROM, on an input's rows.

    Most files load as they are. One that fails is tried again as tidy UTF-8, and then with its
    numbers and times respelled, which is slower.
    """
    try:
        with _explained(source.name, source.scan.path):
            if is_misspelled:
                source = replace(source, scan=respelled(connection, source.table, source.scan))
            rows = select_rows(source.table, source.scan)
            connection.execute(f"{statement} from ({rows}) where {source.where}")
    except _UntidyError:
        if source.is_tidied:
            raise
        tidied = _tidied(connection, Path(source.name), scratch, {source.table.name: source.table})
        if not tidied:
            raise
        source = replace(tidied, where=source.where)
        read_rows(connection, source, scratch, statement, is_misspelled=is_misspelled)
    except _BadValueError:
        if is_misspelled or source.scan.format == "parquet":
            raise
        read_rows(connection, source, scratch, statement, is_misspelled=True)


def _tidied(connection: Connection, path: Path, scratch: Path, tables: Tables) -> Input | None:
    found = _opened(connection, str(path), export_files.utf8_copy(path, scratch), tables)
    if found and found.scan.format == "csv":
        found = replace(found, scan=tidy_csv(found.name, found.scan, scratch))
    return found and replace(found, is_tidied=True)


def _opened(connection: Connection, name: str, path: Path, tables: Tables) -> Input | None:
    with _explained(name, path):
        if export_files.head_bytes(path).startswith(b"PAR1"):
            scan = scan_parquet(connection, path)
        else:
            scan = scan_text(connection, name, path, lambda names: bool(best_table(tables, names)))
        if scan.format == "json" and not scan.fields:
            return None
        table = best_table(tables, [field.name for field in scan.fields])
        if table is None:
            listed = ", ".join(field.name[:40] for field in scan.fields[:6])
            raise UnknownTableError(
                f"{name} is not a table that the ledger reads: its columns begin {listed}.",
                "docs/reference/export-queries.md lists the tables, with a query for each.",
            )
        needs_every_key = any(column.shows and column.name in table.key for column in table.columns)
        if scan.format == "json" and (needs_every_key or missing_columns(table, scan.fields)):
            scan = replace(scan, fields=json_fields(connection, scan.path, scan.options))
    return checked_input(name, table, scan)


def checked_input(name: str, table: SourceTable, scan: Scan, *, is_live: bool = False) -> Input:
    if missing := missing_columns(table, scan.fields):
        listed = ", ".join(f"`{column}`" for column in missing)
        raise InputError(
            f"{name} holds {table.title}, but has no column {listed}.",
            "The query in docs/reference/export-queries.md keeps each array in one column.",
        )
    return Input(name, table, scan, is_live)


@contextmanager
def _explained(name: str, file: Path) -> Iterator[None]:
    """Turn DuckDB's complaints about an input into ours. Its own quote rows, SQL text included."""
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if type(error) not in _ABOUT_INPUT and not _LONG_ROW.search(message):
            raise
        if BAD_VALUE in message:
            fault = message.partition(BAD_VALUE)[2].splitlines()[0]
            raise _BadValueError(f"In {name}, {fault}.", EXPORT_AGAIN) from None
        about_input = file.name in message or "gzip" in message.lower()
        if isinstance(error, duckdb.IOException) and not about_input:
            raise
        is_past_mending = _LONG_ROW.search(message) or re.search(r"Found: (?!1\b)", message)
        is_untidy = re.search(r"CSV|(?i:invalid (unicode|UTF-8))", message)
        kind = _UntidyError if is_untidy and not is_past_mending else InputError
        raise kind(f"{name} {_damage(message)}.", EXPORT_AGAIN) from None


def _damage(message: str) -> str:
    line = re.search(r"(?:on Line:|in line|record/value) (\d+)", message)
    place = f" near row {line[1]}" if line else ""
    if "Invalid unicode" in message or "invalid UTF-8" in message:
        return f"is not UTF-8 text{place}"
    if _LONG_ROW.search(message):
        return f"has a row over 16 MiB{place}"
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        return f"is truncated or damaged{place}, which has {widths[2]} of {widths[1]} fields"
    return f"is truncated or damaged{place}"


def _exports_in(folder: Path, tables: Tables, ignore: Path | None) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or (ignore and path.resolve() == ignore.resolve()):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _exports_in(path, tables, ignore)
        elif path.is_file() and _holds_data(path, tables):
            yield path


def _holds_data(path: Path, tables: Tables) -> bool:
    """A folder of exports may also hold notes, queries and other JSON documents."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        head = read_head(path)
    except InputError:
        return True  # Whoever reads it says what is wrong. A pull then fails one table, not all.
    if _ARTIFACT.match(head):
        return is_manifest(path)
    is_document = suffix == ".json" and head.lstrip().startswith("{") and "\n{" not in head
    if head.startswith("PAR1") or (suffix in _TABLE_SUFFIXES and not is_document):
        return True
    # The shards of an export, such as `jobs-000000000001`, have no suffix.
    could_be = is_document or suffix in ("", ".txt") or suffix[1:].isdigit()
    return could_be and bool(best_table(tables, re.findall(r"\w+", head)))
