"""Read a seed's file as dbt loads it."""

import csv
import hashlib
from collections.abc import Iterator
from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import SeedFile
from cost_pipeline.manifest.seed_values import summarize

MAX_SEED_BYTES = 2**30
MAX_LINE_CHARACTERS = 2**24
MAX_COLUMNS = 50_000
MAX_VALUES = 100_000_000
_NEVER_HASHED_BYTES = 2**26
"""By default dbt keeps no checksum of a seed over 1 MiB."""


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


def matches_checksum(file: Path, checksum: str | None) -> bool:
    """dbt's versions differ in which white space they hash."""
    if checksum is None or file.stat().st_size > _NEVER_HASHED_BYTES:
        return checksum is None
    text = file.read_bytes().decode(errors="replace")
    unix = text.replace("\r\n", "\n")
    forms = (text.strip(), text, unix.strip(), unix, " ".join(text.split()))
    return any(hashlib.sha256(form.encode()).hexdigest() == checksum for form in forms)
