"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal

from cost_pipeline.money import decimal_string

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_cell, row) for row in (header, *rows))
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return decimal_string(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
