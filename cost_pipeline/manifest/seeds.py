"""Read a seed's file as dbt loads it, and sum it up without keeping any value."""

import csv
import hashlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import SeedFile

MAX_SEED_BYTES = 2**30
MAX_LINE_CHARACTERS = 2**24
MAX_COLUMNS = 50_000
MAX_VALUES = 100_000_000
_NEVER_HASHED_BYTES = 2**26
"""By default dbt keeps no checksum of a seed over 1 MiB."""
_ROWS_AT_ONCE = 200

_DAY = r"\d{4}-\d\d-\d\d"
# The kinds of column, narrowest first: what their values look like, and the type that dbt infers.
_KINDS = {
    "empty": ("", "BIGINT"),
    "whole": (r"[-+]?\d+", "BIGINT"),
    "number": (r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", "DOUBLE"),
    "boolean": ("true|false", "BOOLEAN"),
    "date": (_DAY, "DATE"),
    "timestamp": (rf"{_DAY}(?:[ T]\d\d:[\d:.+Z-]+)?", "DATETIME"),
}
_FITS = {
    kind: re.compile(rf"(?:{pattern}|null)?", re.IGNORECASE).fullmatch
    for kind, (pattern, _) in _KINDS.items()
}
SQL_TYPES = {kind: sql_type for kind, (_, sql_type) in _KINDS.items()} | {"text": "STRING"}


def seed_rows(file: Path, delimiter: str) -> Iterator[list[str]]:
    """The header, then rows of its width. dbt loads an empty line as a row of NULLs."""

    def refusal(cause: str) -> InputError:
        return InputError(f"The seed {file} {cause}.", "Save it as UTF-8 CSV, and run `dbt seed`.")

    def short(line: str) -> str:
        if len(line) > MAX_LINE_CHARACTERS:
            raise refusal(f"has a line of more than {MAX_LINE_CHARACTERS:,} characters")
        return line

    if file.stat().st_size > MAX_SEED_BYTES:
        raise refusal(f"holds more than {MAX_SEED_BYTES >> 20:,} MiB")
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    try:
        with file.open(encoding="utf-8-sig") as text:
            lines = map(short, iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""))
            rows = csv.reader(lines, delimiter=delimiter)
            header = [name.strip() for name in next(filter(None, rows), [])]
            if not 0 < len(header) <= MAX_COLUMNS:
                raise refusal(f"needs a header of 1 to {MAX_COLUMNS:,} columns")
            yield header
            for row in rows:
                if len(row) > len(header):
                    raise refusal(f"has more values on line {rows.line_num} than it has columns")
                if rows.line_num * len(header) > MAX_VALUES:
                    raise refusal(f"holds more than {MAX_VALUES:,} values")
                yield row + [""] * (len(header) - len(row))
    except UnicodeDecodeError:
        raise refusal("is not UTF-8 text") from None
    except (csv.Error, TypeError, ValueError) as error:
        raise refusal(f"is not CSV: {error}") from None


def read_seed(file: Path, delimiter: str) -> SeedFile | None:
    """None for a file that `seed_rows` refuses, so that an edit to it is reported as unchecked."""
    rows = seed_rows(file, delimiter)
    try:
        return summarize(next(rows), rows)
    except InputError:
        return None


def summarize(header: list[str], rows: Iterator[list[str]]) -> SeedFile:
    """Rows come in batches, so that a large seed is never in memory whole."""
    hashes, fitting = [hashlib.sha256() for _ in header], [list(_FITS) for _ in header]
    count = content = 0
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        count += len(batch)
        lines = (hashlib.blake2b("\0".join(row).encode(), digest_size=8) for row in batch)
        content += sum(int.from_bytes(line.digest()) for line in lines)
        for column, kinds, values in zip(hashes, fitting, zip(*batch, strict=True), strict=True):
            column.update("\0".join(values).encode() + b"\0")
            distinct = {value.strip() for value in values} if kinds else ()
            kinds[:] = [kind for kind in kinds if all(map(_FITS[kind], distinct))]
    return SeedFile(
        columns=tuple(header),
        digests=tuple(column.hexdigest()[:16] for column in hashes),
        rows=count,
        kinds=tuple(kinds[0] if kinds else "text" for kinds in fitting),
        content=f"{content % 2**64:x}",
    )


def matches_checksum(file: Path, checksum: str | None) -> bool:
    """dbt's versions differ in which white space they hash."""
    if checksum is None or file.stat().st_size > _NEVER_HASHED_BYTES:
        return checksum is None
    text = file.read_bytes().decode(errors="replace")
    unix = text.replace("\r\n", "\n")
    forms = (text.strip(), text, unix.strip(), unix, " ".join(text.split()))
    return any(hashlib.sha256(form.encode()).hexdigest() == checksum for form in forms)
