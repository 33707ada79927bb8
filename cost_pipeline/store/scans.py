"""Finds out from a file's content how DuckDB should read it, and which columns it has."""

import codecs
import csv
import gzip
import io
import itertools
import json
import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, cast

from cost_pipeline.errors import InputError
from cost_pipeline.store.database import Connection, sql_path, sql_string

EXPORT_AGAIN = "Export it again, as docs/import.md describes."
MAX_ROW_BYTES = 16 * 2**20
"""Both platforms cap a query's text at or below this."""
_HEAD_BYTES = 2**16
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile)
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

    def sql(self, fields: Iterable[Field]) -> str:
        """A table expression with at least these fields. JSON can be asked for any."""
        options = dict(self.options)
        if self.format != "parquet":
            listed = self.fields if self.format == "csv" else fields
            types = ", ".join(f"{sql_string(field.name)}: 'VARCHAR'" for field in listed)
            options["columns"] = f"{{{types}}}"
        return _call(f"read_{self.format}", self.path, options)


def normal_name(name: str) -> str:
    """The spelling in which `Service.Description` and `service_description` are the same."""
    return re.sub(r"[\s.-]+", "_", name.strip().lower())


def read_head(path: Path) -> str:
    """The start of a file, as text, to tell what it is."""
    head = _head_bytes(path)
    return head.decode(json.detect_encoding(head), errors="replace")


def _head_bytes(path: Path) -> bytes:
    try:
        with _open(path) as stream:
            return stream.read(_HEAD_BYTES)
    except _DAMAGED:
        raise InputError(f"{path} is truncated or damaged.", EXPORT_AGAIN) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def scan_file(
    connection: Connection, path: Path, scratch: Path, is_header: Callable[[Collection[str]], bool]
) -> Scan:
    head = _head_bytes(path)
    if head.startswith(b"PAR1"):
        return scan_parquet(connection, _plain_copy(path, scratch) if _is_gzip(path) else path)
    encoding = json.detect_encoding(head)
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is neither Parquet nor Unicode text.", "Save it as CSV or JSON, in UTF-8."
        ) from None
    plain = path if encoding == "utf-8" else _plain_copy(path, scratch, encoding)
    if not text.lstrip().startswith(("[", "{")):
        return _scan_csv(path, plain, text, is_header)
    is_array = text.lstrip().startswith("[")
    if is_array and not _is_gzip(plain) and not _tail(plain).endswith(b"]"):
        # DuckDB takes an array that stops after a comma for a whole one.
        raise InputError(f"{path} is truncated: its JSON array does not end.", EXPORT_AGAIN)
    options = {
        "format": "'array'" if is_array else "'unstructured'",
        "compression": _compression(plain),
        "maximum_object_size": str(MAX_ROW_BYTES),
    }
    if not is_array and text.lstrip().partition("\n")[0].rstrip() != "{":
        options["format"] = "'newline_delimited'"
    return Scan(plain, "json", json_fields(connection, plain, options, _SAMPLE_ROWS), options)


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
    """Rewrite a CSV file with one kind of line end and no blank lines, as DuckDB demands."""
    csv.field_size_limit(MAX_ROW_BYTES)
    delimiter = scan.options["delim"].strip("'")
    escape = scan.options["escape"].strip("'\"") or None
    with (
        io.TextIOWrapper(_open(scan.path), "utf-8", newline="") as text,
        tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", newline="", dir=scratch, delete=False
        ) as copy,
    ):
        lines = itertools.islice(text, int(scan.options["skip"]), None)
        rows = csv.reader(lines, delimiter=delimiter, escapechar=escape, strict=True)
        try:
            csv.writer(copy, delimiter=delimiter).writerows(r for r in rows if "".join(r).strip())
        except (csv.Error, UnicodeDecodeError, *_DAMAGED):
            raise InputError(f"{name} is truncated or damaged.", EXPORT_AGAIN) from None
    options = scan.options | {"skip": "0", "escape": "'\"'", "compression": "'uncompressed'"}
    return Scan(Path(copy.name), "csv", scan.fields, options)


def _scan_csv(
    path: Path, plain: Path, head: str, is_header: Callable[[Collection[str]], bool]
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
    seen: set[str] = set()
    fields = []
    for position, name in enumerate(names):
        if normal_name(name) in seen:
            raise InputError(f"{path} has two columns named `{name}`.", "Remove one of them.")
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
        "compression": _compression(plain),
        "max_line_size": str(MAX_ROW_BYTES),
        "buffer_size": str(2 * MAX_ROW_BYTES),
    }
    return Scan(plain, "csv", tuple(fields), options)


def _call(function: str, path: Path, options: dict[str, str]) -> str:
    # DuckDB would read `key=value` folders as columns.
    listed = "".join(f", {k} = {v}" for k, v in {"hive_partitioning": "false", **options}.items())
    return f"{function}({sql_path(path)}{listed})"


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _compression(path: Path) -> str:
    return "'gzip'" if _is_gzip(path) else "'uncompressed'"


def _open(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if _is_gzip(path) else path.open("rb")


def _tail(path: Path) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        return stream.read().rstrip()


def _plain_copy(path: Path, scratch: Path, encoding: str | None = None) -> Path:
    """A copy that is not compressed and, if it is text, in UTF-8 with no byte order mark."""
    with _open(path) as stream, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        try:
            blocks: Iterable[bytes] = iter(lambda: stream.read(_HEAD_BYTES), b"")
            if encoding:
                blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding))
            copy.writelines(blocks)
        except (UnicodeDecodeError, *_DAMAGED):
            raise InputError(f"{path} is truncated or damaged.", EXPORT_AGAIN) from None
    return Path(copy.name)
