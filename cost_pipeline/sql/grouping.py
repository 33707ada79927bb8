"""Find the columns that a grouped query selects but neither groups by nor aggregates.

A function that we do not know may be an aggregate, so a column inside one is never reported.
"""

from collections.abc import Iterator

from cost_pipeline.sql import tree
from cost_pipeline.sql.evaluate import Evaluator
from cost_pipeline.sql.projection import Projection
from cost_pipeline.sql.scope import PSEUDO_COLUMNS, Scope
from cost_pipeline.sql.shapes import Field, origins_of
from cost_pipeline.sql.signatures import is_row_function

GROUPING_SETS = ("Rollup", "Cube", "GroupingSets", "Tuple")


def group_keys(group: tuple[tree.Expr, ...]) -> Iterator[tree.Expr]:
    """Each expression of a GROUP BY, also from inside ROLLUP and the like."""
    for value in group:
        if isinstance(value, tree.Call) and value.op in GROUPING_SETS:
            yield from group_keys(value.args)
        else:
            yield value


def report_ungrouped(
    select: tree.Select, output: Projection, groups: list[Field], scope: Scope, evaluator: Evaluator
) -> None:
    """`groups` are the values of `group_keys`."""
    dialect = scope.binding.dialect.name
    items = [item for item in select.items if isinstance(item, tree.Item)]
    keys = list(group_keys(select.group))
    if output.wildcards or any(_hides_its_columns(key, scope) for key in keys):
        return
    if not (groups or any(has_aggregate(item.value, dialect) for item in items)):
        return
    is_repeated = not scope.binding.dialect.groups_by_subqueries and any(map(_has_subquery, keys))
    if is_repeated:
        groups = [group for key, group in zip(keys, groups, strict=False) if not _has_subquery(key)]
    values, names = {group.value for group in groups}, {group.key for group in groups}
    names.update(key.path[-1] for key in keys if isinstance(key, tree.Ref))
    names.update(scope.binding.dialect.grouping_columns)
    aliases = {item.name.lower() for item in items if item.aliased}
    in_groups = origins_of(groups)
    is_by_column = scope.binding.dialect.alias_in_group == "column_first"

    def ungrouped(value: tree.Expr, is_whole: bool = False) -> Iterator[Field]:
        if isinstance(value, tree.Ref):
            word = value.path[0]
            if word in PSEUDO_COLUMNS or (not is_whole and word in aliases):
                return
            column, taken = scope.resolve(value)
            # A warehouse may match part of an expression, or a struct's field, with a group.
            is_exact = is_whole and taken == len(value.path)
            if column.origins and (is_exact or column.origins.isdisjoint(in_groups)):
                if column.value not in values and column.key not in names:
                    yield column
        elif isinstance(value, tree.Nested):
            for ref in _outer_refs(value, scope) if is_repeated else ():
                yield from ungrouped(ref)
        elif window := tree.args_of(value, "Window"):
            # A window runs over the groups, so even `sum(x) over ()` needs `x` to be grouped.
            is_plain = not tree.args_of(window[0], "Filter", "IgnoreNulls", "WithinGroup")
            for part in window[0 if is_plain else 1 : 3]:
                for operand in tree.operands(part):
                    yield from ungrouped(operand)
        elif not isinstance(value, tree.Call) or _is_by_row(value.op, dialect):
            for operand in tree.operands(value):
                yield from ungrouped(operand)

    rule, scope.alias_rule = scope.alias_rule, "hidden"
    faults = scope.binding.faults
    start = len(faults)
    found = [
        column
        for item in items
        if is_by_column or item.name.lower() not in names
        for column in ungrouped(item.value, not _may_be_an_alias(item, aliases))
        if evaluator.evaluate(item.value, scope).value not in values
    ]
    aliases.update(column.key for column in output.columns)
    found += [c for value in (*select.late_filters, *select.order) for c in ungrouped(value)]
    # These expressions are bound where they stand, with the aliases that they can see there.
    del faults[start:]
    scope.alias_rule = rule
    for column in found:
        scope.binding.fault("ungrouped_column", column.key, [column])
    for column in output.from_stars:
        if column.origins and column.value not in values:
            scope.binding.fault("ungrouped_column", column.key, [column], output.trusted)


def groups_by_an_aggregate(
    select: tree.Select, output: Projection, groups: list[Field], evaluator: Evaluator
) -> bool:
    """As `group by 1, 2` does once a column before the first aggregate is taken out."""
    scope, dialect = output.scope, output.scope.binding.dialect.name
    values = {group.value for group in groups} - {column.value for column in output.grouped}
    items = (item.value for item in select.items if isinstance(item, tree.Item))
    start = len(scope.binding.faults)
    found = any(
        evaluator.evaluate(value, scope).value in values
        for value in ((*items, *group_keys(select.group)) if values else ())
        if has_aggregate(value, dialect) or tree.args_of(value, "Window")
    )
    # Here they see other aliases than where they stand.
    del scope.binding.faults[start:]
    return found


def has_aggregate(value: tree.Expr, dialect: str) -> bool:
    """It is sure to aggregate the rows of its own SELECT."""
    if isinstance(value, tree.Call) and not is_row_function(value.op, dialect):
        return value.aggregates
    return any(has_aggregate(operand, dialect) for operand in tree.operands(value))


def _has_subquery(value: tree.Expr) -> bool:
    return type(value) is tree.Nested or any(map(_has_subquery, tree.operands(value)))


def _is_by_row(op: str, dialect: str) -> bool:
    return op == "Exists" or is_row_function(op, dialect)


def _outer_refs(subquery: tree.Nested, scope: Scope) -> Iterator[tree.Ref]:
    """The names in it that mean a column of the query around it."""
    parts = list(tree.walk(subquery))
    own = {part.alias for part in parts if isinstance(part, tree.Source)}
    for ref in (part for part in parts if isinstance(part, tree.Ref)):
        first = ref.path[0]
        if first not in own and (first in scope.binding.correlated or scope.entry(first)):
            yield ref


def _hides_its_columns(key: tree.Expr, scope: Scope) -> bool:
    """Whether a GROUP BY key covers columns that it does not name: a whole row, `$1`, `#1`, `*` or
    `identifier('id')`. We then cannot tell which columns are grouped."""
    paths = [ref.path for ref in tree.refs_in(key)]
    if not paths:
        dialect = scope.binding.dialect.name
        return isinstance(key, tree.Call) and not _is_by_row(key.op, dialect)
    return any(len(path) == 1 and scope.entry(path[0]) for path in paths)


def _may_be_an_alias(item: tree.Item, aliases: set[str]) -> bool:
    path = item.value.path if isinstance(item.value, tree.Ref) else ()
    return bool(path) and path[0] in aliases and (path[0] != item.name.lower() or not item.aliased)
