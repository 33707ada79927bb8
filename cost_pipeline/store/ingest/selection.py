"""Matches an input's fields to a source table's columns, and writes the SELECT between them."""

from collections.abc import Collection, Iterable
from typing import Any

from cost_pipeline.store.database import sql_string
from cost_pipeline.store.ingest import conversions, query_comment
from cost_pipeline.store.ingest.scans import Field, Scan, normal_name
from cost_pipeline.store.ingest.source_table import ABSENT, Column, Kind, SourceTable, Tables

_MARKS_NEEDED = 2
_KIND_OF_TYPE = {
    "BIGINT": Kind.INTEGER,
    "INTEGER": Kind.INTEGER,
    "BOOLEAN": Kind.BOOLEAN,
    "MAP(VARCHAR, VARCHAR)": Kind.TAGS,
}


def best_table(tables: Tables, names: Collection[str]) -> SourceTable | None:
    """The table that these columns most resemble, even if some of its own are missing."""
    present = {normal_name(name) for name in names}

    def resemblance(table: SourceTable) -> tuple[int, int]:
        found = sum(
            _is_in(column, present) for column in table.columns if column.name in table.marks
        )
        return found, found - len(table.marks)

    def is_like(table: SourceTable) -> bool:
        needed = [column for column in table.columns if column.required]
        has_most = 2 * sum(_is_in(column, present) for column in needed) > len(needed)
        is_another = not present.isdisjoint(table.marks_of_others)
        return has_most and not is_another and resemblance(table)[0] >= _MARKS_NEEDED

    return max(filter(is_like, tables.values()), key=resemblance, default=None)


def missing_columns(table: SourceTable, fields: Iterable[Field]) -> list[str]:
    present = {normal_name(field.name) for field in fields}
    return [
        column.path
        for column in table.columns
        if not _is_in(column, present) and (column.required or _is_flattened(column, present))
    ]


def select_rows(table: SourceTable, scan: Scan) -> str:
    """A query that gives the table's columns, typed, from the input."""
    fields = {normal_name(field.name): field for field in scan.fields}
    if scan.format == "json":
        # A column that is NULL in the sampled records may still turn up later.
        unseen = [column for column in table.columns if not _is_in(column, fields)]
        names = {name for column in unseen for name in (column.name, _root(column))}
        fields |= {name: Field(name) for name in sorted(names)}
    used = {name: fields[name] for c in table.columns for name in _spellings(c) if name in fields}
    if ABSENT in fields:
        used[ABSENT] = fields[ABSENT]
    structs = _struct_shapes(table, used)
    nested = structs.keys() | {c.name for c in table.columns if c.is_nested}

    def prepared(name: str, field: Field) -> str:
        if _is_typed(table, field):
            return field.sql
        text = _as_text(field)
        if scan.format == "csv" and name in nested:
            text = _unwrapped(name, text)
        if name in structs and name in structs[name]:
            # `location` is both the struct and, in a flat export, its field of that name.
            text = f"if(starts_with({text}, '{{'), {text}, json_object('{name}', {text})::varchar)"
        return conversions.parse_struct(name, text, structs[name]) if name in structs else text

    inner = ", ".join(f'{prepared(name, field)} as "{name}"' for name, field in used.items())
    is_row = " or ".join(f"{field.sql} is not null" for field in used.values())
    if scan.format == "csv":
        # Files joined with `cat` repeat their header.
        header = " and ".join(f"{f.sql} = {sql_string(f.name)}" for f in list(used.values())[:2])
        is_row = f"({is_row}) and ({header}) is not true"
    values = ", ".join(f"{_value(table, c, used, scan)} as {c.name}" for c in table.columns)
    rows = f"select {inner} from {scan.sql(used.values())} where {is_row}"
    typed = f"select {values}, {_absent(table, scan)} as {ABSENT} from ({rows}) as input"
    if not table.impossible:
        return typed
    # Not a filter: DuckDB would move one below the conversions, and make them twice.
    checks = " and ".join(conversions.require_possible(*pair) for pair in table.impossible)
    return f"select * replace (if({checks}, {ABSENT}, null) as {ABSENT}) from ({typed})"


def _absent(table: SourceTable, scan: Scan) -> str:
    """SQL for the names of the columns with a `gives` that the input lacks."""
    present = {normal_name(field.name) for field in scan.fields}
    if ABSENT in present:  # Rows that have been through a raw table already.
        return f"input.{ABSENT}"
    wanted = [column for column in table.columns if column.gives]
    absent = [column.name for column in wanted if not _is_in(column, present)]
    # JSON leaves out null columns, so there only the lack of them all tells of an older query.
    if not absent or (scan.format == "json" and len(absent) < len(wanted)):
        return "null::varchar"
    return sql_string(",".join(absent))


def _value(table: SourceTable, column: Column, fields: dict[str, Field], scan: Scan) -> str:
    values = []
    for name in (name for name in _spellings(column) if name in fields):
        text = f'input."{name}"'
        if _is_typed(table, fields[name]):
            values.append(f"{text}::{column.sql_type}")
        elif column.kind is Kind.RELATION and name != column.name:
            continue
        elif column.kind is Kind.COMMENT and name == column.name:
            values.append(query_comment.kept_fields(text))
        elif column.derive and name != column.name:
            values.append(column.derive(text))
        else:
            if name == _root(column):
                text += "".join(f"['{part}']" for part in column.path.split(".")[1:])
            values.append(conversions.convert(column, text, is_csv=scan.format == "csv"))
    if column.kind is Kind.RELATION and all(name in fields for name in _relation_parts(column)):
        values.append(" || '.' || ".join(f"input.{name}" for name in _relation_parts(column)))
    if column.kind is Kind.TAGS and values:
        # An empty cell and an empty array must be the same row.
        values.append("map {}")
    if column.shows:
        values.extend(_shown(table, column, scan))
    value = f"coalesce({', '.join(values)})" if values else "null"
    if column.kind is Kind.MINUTE:
        value = f"date_trunc('minute', ({value})::timestamp)"
    if column.filled:
        value = conversions.require_value(column, value)
    return f"({value})::{column.sql_type}"


def _shown(table: SourceTable, column: Column, scan: Scan) -> list[str]:
    """Whether the input has the column that `column` stands for. Empty if it cannot be told."""
    present = {normal_name(field.name) for field in scan.fields}
    has_it = any(_is_in(other, present) for other in table.columns if other.name == column.shows)
    # JSON leaves out null columns, and rows that we wrote ourselves have every column.
    is_unknown = column.name in present or (scan.format == "json" and not has_it)
    return [] if is_unknown and column.name not in table.key else [str(has_it)]


def _struct_shapes(table: SourceTable, fields: Collection[str]) -> dict[str, dict[str, Any]]:
    shapes: dict[str, Any] = {}
    for column in table.columns:
        *parents, leaf = column.path.split(".")
        if parents and parents[0] in fields:
            shape = shapes
            for parent in parents:
                shape = shape.setdefault(parent, {})
            shape[leaf] = "VARCHAR"
    return shapes


def _is_typed(table: SourceTable, field: Field) -> bool:
    """A Parquet field that already has its column's type need not be read as text."""
    stored_as = (normal_name(field.name), _KIND_OF_TYPE.get(field.type))
    return field.type.startswith("TIMESTAMP") or any(
        (column.name, column.kind) == stored_as for column in table.columns
    )


def _as_text(field: Field) -> str:
    if field.type.startswith(("STRUCT", "MAP")) or field.type.endswith("]"):
        return f"to_json({field.sql})::varchar"
    return f"{field.sql}::varchar"


def _unwrapped(name: str, text: str) -> str:
    """A console's download can wrap a nested value: `{"labels": [...]}` in the column `labels`."""
    is_wrapped = f"regexp_matches({text}, '^\\{{\\s*\"{name}\"\\s*:')"
    return f"if({is_wrapped}, json_extract_string({text}, '$.{name}'), {text})"


def _root(column: Column) -> str:
    return column.path.partition(".")[0]


def _spellings(column: Column) -> Iterable[str]:
    parts = _relation_parts(column) if column.kind is Kind.RELATION else ()
    return dict.fromkeys((column.name, normal_name(column.path), _root(column), *parts))


def _relation_parts(column: Column) -> list[str]:
    return [f"{column.name}_{part}" for part in ("project_id", "dataset_id", "table_id")]


def _is_in(column: Column, names: Collection[str]) -> bool:
    return any(name in names for name in _spellings(column))


def _is_flattened(column: Column, names: Collection[str]) -> bool:
    """An array spread over rows, as `labels.key`, repeats or blanks the other columns."""
    return column.is_nested and any(name.startswith(f"{column.name}_") for name in names)
