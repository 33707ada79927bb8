"""Columns that a grouped query neither groups nor aggregates.

A function that is not listed here may be an aggregate, so what is inside it is never a fault.
"""

from collections.abc import Iterator

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.conditions import refs_in
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.projection import Projection
from cost_pipeline.sql.scope import DATE_PARTS, PSEUDO_COLUMNS, Scope
from cost_pipeline.sql.shapes import Fault, Field, origins_of

_SCALARS = types.SCALAR_OPERATORS | {"DateTrunc", "TimestampTrunc", "DateDiff", "Extract", "Date"}
_AGGREGATES = frozenset({"Sum", "Count", "Min", "Max", "Avg", "CountIf", "ArrayAgg"})
_GROUPINGS = frozenset({"Rollup", "Cube", "GroupingSets", "Tuple"})


def group_keys(group: tuple[tree.Expr, ...]) -> Iterator[tree.Expr]:
    """Each expression of a GROUP BY, also from inside ROLLUP and the like."""
    for value in group:
        if isinstance(value, tree.Call) and value.op in _GROUPINGS:
            yield from group_keys(value.args)
        else:
            yield value


def ungrouped(
    select: tree.Select, output: Projection, groups: list[Field], scope: Scope, evaluator: Evaluator
) -> list[Fault]:
    """`groups` are the values of `group_keys`."""
    items = [item for item in select.items if isinstance(item, tree.Item)]
    if output.rests or not (groups or any(aggregates_in(item.value) for item in items)):
        return []
    values, names = {group.value for group in groups}, {group.key for group in groups}
    keys = list(group_keys(select.group))
    if any(_hides_its_columns(key, scope) for key in keys):
        return []
    names.update(key.path[-1] for key in keys if isinstance(key, tree.Ref))
    aliases = {item.name.lower() for item in items if item.aliased}
    in_groups = origins_of(groups)

    def loose(value: tree.Expr, is_whole: bool) -> Iterator[Field]:
        if isinstance(value, tree.Ref):
            word = value.path[0]
            if word in PSEUDO_COLUMNS or (not is_whole and (word in aliases or word in DATE_PARTS)):
                return
            column, fields = scope.resolve(value.path)
            # A warehouse may match part of an expression, or a struct's field, with a group.
            is_exact = is_whole and not fields
            if column.origins and (is_exact or column.origins.isdisjoint(in_groups)):
                if column.value not in values and column.key not in names:
                    yield column
        elif isinstance(value, tree.Cast):
            yield from loose(value.operand, False)
        elif isinstance(value, tree.Call) and value.op in _SCALARS:
            for operand in value.args:
                yield from loose(operand, False)

    scope.prefers_aliases = scope.sees_aliases = False
    found = [
        column
        for item in items
        if item.name.lower() not in names
        for column in loose(item.value, not _may_be_an_alias(item, aliases))
        if evaluator.evaluate(item.value, scope).value not in values
    ]
    found += [column for value in select.late_filters for column in loose(value, False)]
    scope.sees_aliases = True
    faults = [Fault("ungrouped_column", column.key, column.origins) for column in found]
    starred = (c for c in output.from_stars if c.origins and c.value not in values)
    return faults + [Fault("ungrouped_column", c.key, c.origins, output.trusted) for c in starred]


def _hides_its_columns(key: tree.Expr, scope: Scope) -> bool:
    """A whole row, or columns that it does not name: `$1`, `#1`, `*` or `identifier('id')`."""
    paths = [ref.path for ref in refs_in(key)]
    if not paths:
        return isinstance(key, tree.Call) and key.op not in _SCALARS
    return any(len(path) == 1 and scope.entry(path[0]) for path in paths)


def _may_be_an_alias(item: tree.Item, aliases: set[str]) -> bool:
    path = item.value.path if isinstance(item.value, tree.Ref) else ()
    return bool(path) and path[0] in aliases and (path[0] != item.name.lower() or not item.aliased)


def aggregates_in(value: tree.Expr | None) -> bool:
    if isinstance(value, tree.Cast):
        return aggregates_in(value.operand)
    return isinstance(value, tree.Call) and (
        value.op in _AGGREGATES or (value.op in _SCALARS and any(map(aggregates_in, value.args)))
    )
