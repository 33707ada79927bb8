"""Turn a seed file into a query, with the types that dbt would infer for it."""

import re
from collections.abc import Sequence
from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Node
from cost_pipeline.manifest.seeds import seed_rows
from cost_pipeline.sql.aggregates import Column, literal_table

_INFERRED = (
    (r"-?\d+", "BIGINT"),
    (r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", "DOUBLE"),
    (r"\d{4}-\d\d-\d\d", "DATE"),
    (r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?", "DATETIME"),
    (r"true|false", "BOOLEAN"),
)


def seed_query(node: Node, project_dir: Path, dialect: str) -> str:
    file = project_dir / node.path
    if not file.exists():
        raise InputError(f"The seed `{node.label}` of a package is not built.", "Run `dbt seed`.")
    header, *body = seed_rows(file, node.config.delimiter)
    rows = [list(map(_value, row)) for row in body]
    columns = [
        Column(name, node.config.column_types.get(name) or _infer([row[n] for row in rows]))
        for n, name in enumerate(header)
    ]
    return literal_table(columns, rows, dialect)


def _value(cell: str) -> str | None:
    return None if cell.lower() in ("", "null") else cell


def _infer(values: Sequence[str | None]) -> str:
    filled = [value.strip() for value in values if value is not None]
    for pattern, data_type in _INFERRED:
        if all(re.fullmatch(pattern, value, re.IGNORECASE) for value in filled):
            return data_type
    return "STRING"
