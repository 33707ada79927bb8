"""Resolve a query's names against its parents' shapes, as the warehouse would before running it.

sqlglot's own `qualify` rewrites the tree and stops at the first unknown name. This walk changes
nothing, so one parse serves both sides of a change, and it goes on past a fault.
"""

import re
from collections.abc import Callable

from msgspec.structs import replace

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.conditions import columns_in, equal_to_one, skips_stored_rows
from cost_pipeline.sql.dialects import DIALECTS
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.grouping import aggregates_in, group_keys, ungrouped
from cost_pipeline.sql.joins import NO_KEYS, From
from cost_pipeline.sql.projection import Projection
from cost_pipeline.sql.scope import Entry, Findings, Recipe, Scope
from cost_pipeline.sql.set_operations import combine
from cost_pipeline.sql.shapes import (
    NOTHING,
    Bound,
    Fault,
    Field,
    Join,
    Rows,
    Shape,
    origins_of,
    unknown_shape,
)
from cost_pipeline.sql.synonyms import conjuncts
from cost_pipeline.sql.table_functions import function_entry, pivoted

OWN_TABLE = "this"
"""The node name for origins in the model's own table."""

_BUILT_IN_TABLE = re.compile(r"dual|(pg|duckdb|sqlite|stl|stv|svl|svv|sys|__dbt)_.*|.*\W.*")
"""Names that need no schema: system tables, files, and ephemeral models that dbt left out."""

Tables = Callable[[tuple[str, ...]], Shape | None]


def bind(
    query: tree.Query,
    dialect: str,
    tables: Tables,
    proven: set[int],
    *,
    learns: bool = False,
    recipes: dict[str, Recipe] | None = None,
) -> Bound:
    """`tables` gives a relation's shape. With `learns`, the query is known to run, so the unknown
    columns that it reads are added to `proven`."""
    binder = _Binder(dialect, tables, Findings(proven, learns, {} if recipes is None else recipes))
    shape = binder.query(query, None)
    columns = [
        replace(c, type=types.settled(c.type, dialect)) if c.type[0] == "#" else c
        for c in shape.columns
    ]
    for key in shape.by_key if len(shape.by_key) < len(columns) else ():
        if twins := shape.twins(key):
            binder.found.faults.append(
                Fault("duplicate_column", key, origins_of(twins), shape.trusted)
            )
    return Bound(
        shape=shape.changed(columns=tuple(columns)),
        faults=tuple(dict.fromkeys(binder.found.faults)),
        uses=frozenset(binder.found.uses),
        filters=frozenset(binder.found.filters),
        joins=tuple(binder.joins),
        doubts_catalog=binder.found.doubts_catalog,
        undecided=binder.found.undecided,
        spans_rows=binder.found.spans_rows,
        open_unions=tuple(binder.found.open_unions),
        by_position=frozenset(binder.found.by_position),
        own_filters=binder.own_filters,
    )


class _Binder:
    def __init__(self, dialect: str, tables: Tables, found: Findings) -> None:
        self.found = found
        self.joins: list[Join] = []
        self.own_filters: dict[int, bool] = {}
        self._dialect = DIALECTS[dialect]
        self._tables = tables
        self._ctes: dict[str, tuple[Shape, list[Fault]]] = {}
        self._evaluator = Evaluator(dialect, self.query)

    def query(self, query: tree.Query, outer: Scope | None) -> Shape:
        visible = self._ctes
        if query.ctes:
            self._ctes = dict(visible)
            for cte in query.ctes:
                self._add_cte(cte, outer)
        if isinstance(query, tree.Select):
            shape = self._select(query, outer)
        else:
            branches = [self.query(branch, outer) for branch in query.branches]
            shape = combine(query, branches, self._dialect.name, self.found)
        self._ctes = visible
        return shape

    def _add_cte(self, cte: tree.Cte, outer: Scope | None) -> None:
        start = len(self.found.faults)
        is_union = isinstance(cte.query, tree.SetOperation)
        # Snowflake and others let a CTE read itself without the word RECURSIVE.
        if is_union and (cte.recursive or self._dialect.name == "snowflake"):
            assert isinstance(cte.query, tree.SetOperation)
            anchor = self.query(replace(cte.query, branches=cte.query.branches[:1]), outer)
            self._ctes[cte.name] = (_renamed(anchor, cte.columns), [])
        shape = _renamed(self.query(cte.query, outer), cte.columns)
        deferred = []
        if not self._dialect.checks_unused_ctes:
            deferred = list(dict.fromkeys(self.found.faults[start:]))
            del self.found.faults[start:]
        self._ctes[cte.name] = (shape, deferred)

    def _select(self, select: tree.Select, outer: Scope | None) -> Shape:
        scope, evaluate = Scope(self.found, outer), self._evaluator.evaluate
        joined, start = From(scope, self._evaluator, select.where), len(self.found.faults)
        for source in select.sources:
            if join := joined.add(source, self._entry(source, scope)):
                self.joins.append(join)
        if self._dialect.name == "snowflake" and self.found.faults[start:]:
            self._allow_aliases_in_joins(select, start)
        rows, keys = joined.rows, joined.keys

        scope.sees_aliases = self._dialect.lateral_aliases
        if select.where is not None:
            rows = self._filtered(rows, select, scope)
            keys |= self._first_rows((select.where,), rows, scope)
            scope.aliases = {}
        scope.rows, scope.source = rows.value, rows.source
        output = Projection(scope, self._evaluator, self._dialect.name)
        for item in select.items:
            if isinstance(item, tree.Item):
                output.add_item(item)
            else:
                output.add_star(item)
        if scope.expands:
            rows, keys = rows.then(*scope.expands, origins=origins_of(output.columns)), NO_KEYS

        if select.group or select.late_filters or select.order:
            scope.sees_aliases = True
            scope.aliases = {column.key: column for column in output.columns}
        if select.group or select.group_all or scope.aggregates:
            scope.prefers_aliases = self._dialect.name == "bigquery"
            groups = [self._by_position(value, output, scope) for value in select.group]
            groups += output.grouped if select.group_all else ()
            key = frozenset(group.value for group in groups)
            apart = frozenset(group.identity for group in groups)
            if outer is None and not select.group_all:
                flat = tuple(group_keys(select.group))
                each = groups
                if flat != select.group:
                    each = [self._by_position(value, output, scope) for value in flat]
                self.found.faults += ungrouped(select, output, each, scope, self._evaluator)
            rows, keys = rows.then("group", apart, origins=origins_of(groups)), frozenset([key])
        scope.prefers_aliases = True
        if select.late_filters:
            keys |= self._first_rows(select.late_filters, rows, scope)
            rows = self._filtered_late(rows, select, scope)
        if select.distinct and not output.has_one_of(keys):
            key = output.distinct_key(select.items)
            rows = rows.then("group", key, origins=origins_of(output.columns), loosely=rows.outline)
            keys |= {
                frozenset(c.value for c in output.columns if c.identity in key)
                if not output.rests
                else key
            }
        order = [self._sort_key(value, output, scope) for value in select.order]
        if limit := [evaluate(value, scope) for value in select.limit]:
            rows = rows.then(*(part.value for part in order + limit), origins=origins_of(order))
        return output.shape(rows, keys)

    def _allow_aliases_in_joins(self, select: tree.Select, start: int) -> None:
        items = (item for item in select.items if isinstance(item, tree.Item) and item.aliased)
        aliases = {item.name.lower() for item in items}
        aliases &= {name for s in select.sources if s.on for name in columns_in(s.on, bare=True)}
        self.found.faults[start:] = [
            fault
            for fault in self.found.faults[start:]
            if fault.kind != "missing_column" or fault.name not in aliases
        ]

    def _filtered(self, rows: Rows, select: tree.Select, scope: Scope) -> Rows:
        if scope.sees_aliases:
            self._declare_aliases(select, scope)
        filters, origins = [], NOTHING
        scope.aggregates = scope.has_window = False
        for condition in tree.conjuncts(select.where):
            scope.note_filters(condition)
        for condition in conjuncts(select.where):
            result = self._evaluator.evaluate(condition, scope)
            origins |= result.origins
            if any(node == OWN_TABLE for node, _ in result.origins):
                self.own_filters[result.value] = skips_stored_rows(condition)
            else:
                filters.append(result.value)
        if scope.has_window or (
            scope.aggregates and scope.outer is None and aggregates_in(select.where)
        ):
            self.found.faults.append(Fault("misplaced_aggregate", "", NOTHING))
        return rows.where(filters, origins)

    def _filtered_late(self, rows: Rows, select: tree.Select, scope: Scope) -> Rows:
        """HAVING and QUALIFY are an outer query's WHERE, unless a window sits between them."""
        parts = [part for value in select.late_filters for part in conjuncts(value)]
        late = [self._evaluator.evaluate(part, scope) for part in parts]
        values, origins = [field.value for field in late], origins_of(late)
        picks_first = any(type(p) is tree.Call and p.op in ("Tuple", "Order") for p in parts)
        is_grouped = select.group or select.group_all or scope.aggregates
        if picks_first or (is_grouped and scope.has_window):
            return rows.then(len(select.late_filters), *values, origins=origins)
        return rows.where(values, origins)

    def _first_rows(
        self, conditions: tuple[tree.Expr, ...], rows: Rows, scope: Scope
    ) -> set[frozenset[int]]:
        """`row_number() = 1` makes its partition a key."""
        ones = [one for condition in conditions for one in equal_to_one(condition)]
        values = [self._evaluator.evaluate(one, scope).value for one in ones]
        found = filter(None, map(self.found.numberings.get, values))
        return {key for source, key in found if source == rows.source}

    def _sort_key(self, value: tree.Expr, output: Projection, scope: Scope) -> Field:
        if type(value) is tree.Call and value.args and type(value.args[0]) is tree.Constant:
            column = self._by_position(value.args[0], output, scope)
            return replace(column, value=hash((value.op, value.detail, 0, column.value)))
        return self._evaluator.evaluate(value, scope)

    def _declare_aliases(self, select: tree.Select, scope: Scope) -> None:
        """Let WHERE see the select list's aliases, which are otherwise bound after it."""
        for item in select.items:
            if isinstance(item, tree.Item) and item.aliased:
                column = self._evaluator.evaluate(item.value, scope).named(item.name)
                scope.aliases[column.key] = column
        scope.expands.clear()

    def _by_position(self, value: tree.Expr, output: Projection, scope: Scope) -> Field:
        if isinstance(value, tree.Constant) and value.type == types.WHOLE:
            position = int(value.text)
            if 0 < position <= len(output.columns):
                return output.columns[position - 1]
            if not output.rests:
                starred = frozenset((node, "*") for node in output.starred)
                fault = Fault("missing_column", f"number {position}", starred, output.trusted)
                self.found.faults.append(fault)
        return self._evaluator.evaluate(value, scope)

    def _entry(self, source: tree.Source, scope: Scope) -> Entry:
        origin = source.origin
        if isinstance(origin, tree.Table) and origin.path[1:] and scope.entry(origin.path[0]):
            # `from orders, orders.items` unnests a column.
            origin = tree.Call("Unnest", (tree.Ref(origin.path),))
        if isinstance(origin, tree.Call):
            return function_entry(source, origin, scope, self._evaluator, self._dialect.name)
        if isinstance(origin, tree.Table):
            shape = self._table(origin.path)
        else:
            shape = self.query(origin, scope if scope.entries else scope.outer)
        shape = _renamed(shape, source.columns)
        if source.modifiers:
            shape = shape.changed(rows=shape.rows.then(source.modifiers))
        for pivot in source.pivots:
            shape = pivoted(shape, pivot, self.found, self._evaluator)
        return Entry(source.alias, shape)

    def _table(self, path: tuple[str, ...]) -> Shape:
        is_cte = len(path) == 1 and path[0] in self._ctes
        if is_cte:
            shape, faults = self._ctes[path[0]]
            self.found.faults += faults
            return shape
        found = self._tables(path)
        if found is None and len(path) == 1 and not _BUILT_IN_TABLE.fullmatch(path[0]):
            # It may be in the default schema, or a temporary table from a hook.
            self.found.faults.append(Fault("missing_table", path[0], NOTHING, certain=False))
        return found or unknown_shape(path)


def _renamed(shape: Shape, names: tuple[str, ...]) -> Shape:
    if not names:
        return shape
    if shape.is_open:
        columns = [shape.rests[0].column(f"#{i}").named(name) for i, name in enumerate(names)]
        return shape.changed(columns=tuple(columns))
    renamed = [column.named(name) for column, name in zip(shape.columns, names, strict=False)]
    return shape.changed(columns=(*renamed, *shape.columns[len(renamed) :]), ghosts={})
