"""Finds out from a file's content how DuckDB should read it, and which columns it has."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import is_gzip
from cost_pipeline.store.database import Connection, sql_path, sql_string
from cost_pipeline.store.ingest.export_files import (
    EXPORT_AGAIN,
    HEAD_BYTES,
    MAX_ROW_BYTES,
    ending,
    read_head,
    refuse_endless_line,
)

_SPARK_QUOTING = re.compile(r'\{\\"[^"]')
"""Spark's writer escapes the quotes of a JSON cell with a backslash. All others double them."""
_TITLE_LINES = 20
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Field:
    name: str
    type: str = "VARCHAR"

    @property
    def sql(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Scan:
    path: Path
    format: Literal["csv", "json", "parquet"]
    fields: tuple[Field, ...]
    options: dict[str, str] = field(default_factory=dict)
    respelled: dict[Field, str] = field(default_factory=dict)
    """SQL to read in place of some fields."""

    def sql(self, fields: Iterable[Field]) -> str:
        """A table expression with at least these fields. JSON can be asked for any."""
        options, fields = dict(self.options), list(fields)
        if self.format != "parquet":
            listed = self.fields if self.format == "csv" else fields
            types = ", ".join(f"{sql_string(field.name)}: 'VARCHAR'" for field in listed)
            options["columns"] = f"{{{types}}}"
        rows = _call(f"read_{self.format}", self.path, options)
        swaps = [f"{self.respelled[f]} as {f.sql}" for f in fields if f in self.respelled]
        return f"(select * replace ({', '.join(swaps)}) from {rows})" if swaps else rows


def normal_name(name: str) -> str:
    """The spelling in which `Service.Description` and `service_description` are the same."""
    return re.sub(r"[\s.-]+", "_", name.strip().lower())


def scan_text(
    connection: Connection, name: str, path: Path, is_header: Callable[[Collection[str]], bool]
) -> Scan:
    head = read_head(path)
    if not head.lstrip().startswith(("[", "{")):
        refuse_endless_line(name, path)
        return _scan_csv(name, path, head, is_header)
    is_array = head.lstrip().startswith("[")
    if is_array and not ending(path).endswith(b"]"):
        # DuckDB takes an array that stops after a comma for a whole one.
        raise InputError(f"{name} is truncated: its JSON array does not end.", EXPORT_AGAIN)
    options = {
        "format": "'array'" if is_array else "'unstructured'",
        "compression": _compression(path),
        "maximum_object_size": str(MAX_ROW_BYTES),
    }
    first_line = head.lstrip().partition("\n")[0].rstrip()
    if not is_array and first_line != "{" and "\r" not in first_line:
        options["format"] = "'newline_delimited'"
    return Scan(path, "json", json_fields(connection, path, options, _SAMPLE_ROWS), options)


def scan_parquet(connection: Connection, path: Path) -> Scan:
    columns = connection.execute(f"describe from {_call('read_parquet', path, {})}").fetchall()
    return Scan(path, "parquet", tuple(Field(name, kind) for name, kind, *_ in columns))


def json_fields(
    connection: Connection, path: Path, options: dict[str, str], rows: int | None = None
) -> tuple[Field, ...]:
    """The keys of the first `rows` records, or of all. JSON exports leave out NULL columns."""
    records = f"from {_call('read_json_objects', path, options)} limit {rows or 'all'}"
    keys = connection.execute(f"select distinct unnest(json_keys(json)) from ({records})")
    return tuple(Field(key) for (key,) in sorted(keys.fetchall()))


def tidy_csv(name: str, scan: Scan, scratch: Path) -> Scan:
    """Rewrite a plain UTF-8 file with one kind of line end and no blank lines."""
    csv.field_size_limit(MAX_ROW_BYTES)
    delimiter = scan.options["delim"].strip("'")
    escape = scan.options["escape"].strip("'\"") or None
    with (
        scan.path.open(encoding="utf-8", newline="") as text,
        tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", newline="", dir=scratch, delete=False
        ) as copy,
    ):
        lines = itertools.islice(text, int(scan.options["skip"]), None)
        rows = csv.reader(
            lines, delimiter=delimiter, escapechar=escape, strict=True, skipinitialspace=True
        )
        try:
            csv.writer(copy, delimiter=delimiter).writerows(r for r in rows if "".join(r).strip())
        except csv.Error:
            cause = f"{name} is truncated or damaged near line {rows.line_num}."
            raise InputError(cause, EXPORT_AGAIN) from None
    options = scan.options | {"skip": "0", "escape": "'\"'"}
    return Scan(Path(copy.name), "csv", scan.fields, options)


def _scan_csv(
    origin: str, path: Path, head: str, is_header: Callable[[Collection[str]], bool]
) -> Scan:
    lines = io.StringIO(head, newline=None).readlines()[:_TITLE_LINES] or [""]
    candidates = [
        (skip, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for skip, line in enumerate(lines)
        for delimiter in ",;\t|"
    ]
    skip, delimiter, names = next(
        (candidate for candidate in candidates if is_header(candidate[2])), candidates[0]
    )
    if not lines[skip].endswith("\n") and len(head) >= HEAD_BYTES:
        raise InputError(f"{origin} has a header over {HEAD_BYTES >> 10} KiB.", EXPORT_AGAIN)
    seen: set[str] = set()
    fields = []
    for position, name in enumerate(names):
        if normal_name(name) in seen:
            raise InputError(f"{origin} has two columns named `{name}`.", "Remove one of them.")
        fields.append(Field(name if name.strip() else f"unnamed {position}"))
        seen.add(normal_name(fields[-1].name))
    options = {
        "auto_detect": "false",
        "header": "true",
        "skip": str(skip),
        "delim": sql_string(delimiter),
        "quote": "'\"'",
        "escape": sql_string("\\" if _SPARK_QUOTING.search(head) else '"'),
        "nullstr": "['', 'null', 'NULL', 'NaN']",
        "compression": _compression(path),
        "max_line_size": str(MAX_ROW_BYTES),
        "buffer_size": str(2 * MAX_ROW_BYTES),
    }
    return Scan(path, "csv", tuple(fields), options)


def _call(function: str, path: Path, options: dict[str, str]) -> str:
    # DuckDB would read `key=value` folders as columns.
    listed = "".join(f", {k} = {v}" for k, v in {"hive_partitioning": "false", **options}.items())
    return f"{function}({sql_path(path)}{listed})"


def _compression(path: Path) -> str:
    return "'gzip'" if is_gzip(path) else "'uncompressed'"
