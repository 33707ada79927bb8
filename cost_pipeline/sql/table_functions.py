"""The shapes of FROM entries that are not tables: UNNEST, other functions, PIVOT and UNPIVOT."""

from msgspec.structs import replace

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.conditions import columns_in
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.projection import struct_shape
from cost_pipeline.sql.scope import Entry, Findings, Scope
from cost_pipeline.sql.shapes import Field, Rest, Rows, Shape, origins_of


def function_entry(
    source: tree.Source, call: tree.Call, scope: Scope, evaluator: Evaluator, dialect: str
) -> Entry:
    faults = len(scope.found.faults)
    args = [evaluator.evaluate(arg, scope) for arg in call.args]
    if call.op != "Unnest":
        # A table function's arguments may be tables and options, which look like columns.
        scope.found.faults[faults:] = [f for f in scope.found.faults[faults:] if f.origins]
    scope.expands.clear()
    value, origins = hash((call.op, *(arg.value for arg in args))), origins_of(args)

    def made(name: str, kind: str = "") -> Field:
        return Field(hash((value, name)), kind or types.unknown(value), origins).named(name)

    rows = Rows(value, origins=origins)
    position = [made(source.position_column, "BIGINT")] if source.position_column else []
    if call.op == "Unnest" and dialect == "bigquery" and len(args) == 1:
        element = Field(value, types.element(args[0].type), origins, members=args[0].members)
        shape = struct_shape(element)
        alias = source.columns[0] if source.columns else source.alias
        is_struct = bool(shape.columns)
        columns = shape.columns if is_struct else (element.named(alias),) if alias else ()
        shape = shape.changed(columns=(*columns, *position), rows=rows)
        return Entry(alias.lower(), shape, whole=element)
    array = _array(call, scope, evaluator) if len(source.columns) == 1 else None
    if array and dialect in ("duckdb", "databricks"):
        element = Field(hash((value, 0)), types.element(array.type), origins)
        element = replace(element, members=array.members).named(source.columns[0])
        return Entry(source.alias, Shape((element, *position), rows))
    if source.columns:
        return Entry(source.alias, Shape((*map(made, source.columns), *position), rows))
    return Entry(source.alias, Shape(tuple(position), rows, (Rest(value),)), whole=made(""))


def _array(call: tree.Call, scope: Scope, evaluator: Evaluator) -> Field | None:
    """The one array whose elements become rows."""
    if call.op == "TableFunction" and isinstance(call.args[0], tree.Call):
        call = call.args[0]
    is_plain = call.op in ("Unnest", "Explode", "ExplodeOuter") and len(call.args) == 1
    array = evaluator.evaluate(call.args[0], scope) if is_plain else None
    return array if array and array.type.startswith("ARRAY<") else None


def pivoted(shape: Shape, pivot: tree.Pivot, found: Findings, evaluator: Evaluator) -> Shape:
    scope = Scope(found, entries=[Entry("", shape)], rows=shape.rows.value)
    values = [evaluator.evaluate(value, scope) for value in pivot.values]
    consumed = {name for value in pivot.values for name in columns_in(value)}
    kept = [column for column in shape.columns if column.key not in consumed]
    how, origins = hash(tuple(value.value for value in values)), origins_of(values)
    rests = [Rest(rest.value, rest.nodes, rest.excluded | consumed) for rest in shape.rests]
    made = [
        Field(hash((how, name)), types.unknown(how, name), origins).named(name)
        for name in pivot.columns
    ]
    if pivot.unpivot:
        rows = shape.rows.then(how, origins=origins)
    else:
        # Warehouses differ in how they name pivoted columns, so other names may be right too.
        rests.append(Rest(how))
        grouped = frozenset(column.value for column in kept)
        rows = shape.rows.then(grouped, origins=origins | origins_of(kept))
    return shape.changed(columns=(*kept, *made), rows=rows, rests=tuple(rests), keys=frozenset())
