"""Turn a seed file into a query, with the types that dbt would infer for it."""

from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Node
from cost_pipeline.manifest.seeds import SQL_TYPES, seed_rows, summarize
from cost_pipeline.sql.data_diff import Column, literal_table


def seed_query(node: Node, project_dir: Path, dialect: str) -> str:
    file = project_dir / node.path
    if not file.exists():
        raise InputError(f"The seed `{node.label}` of a package is not built.", "Run `dbt seed`.")
    header, *body = seed_rows(file, node.config.delimiter)
    rows = [list(map(_value, row)) for row in body]
    kinds = summarize(header, iter(body)).kinds
    columns = [
        Column(name, node.config.column_types.get(name) or SQL_TYPES[kind])
        for name, kind in zip(header, kinds, strict=True)
    ]
    return literal_table(columns, rows, dialect)


def _value(cell: str) -> str | None:
    return None if cell.lower() in ("", "null") else cell
