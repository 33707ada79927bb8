"""What a WHERE or ON condition tells about pruning and about uniqueness."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.shapes import Field, Filter

_ONE = tree.Constant("1", types.WHOLE)
_COMPARISONS = frozenset({"EQ", "GT", "GTE", "LT", "LTE", "Between", "In"})
_DATE_FUNCTIONS = frozenset(
    {"Date", "DateTrunc", "TimestampTrunc", "DatetimeTrunc", "TsOrDsToDate", "Timestamp"}
)
_NOT_SCALAR = frozenset(
    {"Window", "Rand", "Uuid", "Anonymous", "Star", "Explode", "ExplodeOuter", "Posexplode"}
    | {"ExplodingGenerateSeries"}
)

Resolve = Callable[[tree.Ref], Field]


def filters_in(condition: tree.Expr, resolve: Resolve) -> Iterator[Filter]:
    if not isinstance(condition, tree.Call):
        return
    if condition.op in ("And", "Or"):
        branches = [set(filters_in(branch, resolve)) for branch in condition.args]
        everywhere = set.intersection(*branches) if condition.op == "Or" else None
        for found in set.union(*branches):
            yield replace(
                found, prunes=found.prunes and (everywhere is None or found in everywhere)
            )
    elif condition.op in _COMPARISONS:
        sides = [(side, list(refs_in(side))) for side in condition.args]
        varying = [(side, refs) for side, refs in sides if refs]
        if len(varying) == 1 and len(varying[0][1]) == 1:
            side, (ref,) = varying[0]
            column = resolve(ref)
            is_constant = not any(map(_has_subquery, condition.args))
            prunes = column.plain and is_constant and _keeps_order(side)
            yield from (Filter(node, name, prunes) for node, name in column.origins)


def equated_refs(condition: tree.Expr | None) -> Iterator[tuple[tree.Ref, list[tree.Ref]]]:
    """Each bare column that the condition sets equal to something, and that thing's columns."""
    for part in tree.conjuncts(condition):
        if isinstance(part, tree.Call) and part.op == "EQ":
            for side, other in (part.args, part.args[::-1]):
                if isinstance(side, tree.Ref):
                    yield side, list(refs_in(other))


def equal_to_one(condition: tree.Expr | None) -> Iterator[tree.Expr]:
    for part in tree.conjuncts(condition):
        if isinstance(part, tree.Call) and part.op in ("EQ", "LTE") and part.args[1] == _ONE:
            yield part.args[0]


def ties_rows(source: tree.Source, where: tree.Expr | None) -> bool:
    """A condition relates two columns: in ON, in WHERE, or inside a lateral subquery."""
    inner = source.origin.where if isinstance(source.origin, tree.Select) else None
    parts = (part for each in (source.on, where, inner) for part in tree.conjuncts(each))
    return any(len({ref.path for ref in refs_in(part)}) > 1 for part in parts)


def skips_stored_rows(condition: tree.Expr) -> bool:
    """It is `x > (select max(y) ...)`, NOT IN or NOT EXISTS, over all of a table."""

    def is_maximum(value: tree.Expr) -> bool:
        if isinstance(value, tree.Nested) and isinstance(value.query, tree.Select):
            item = value.query.items[0]
            return not value.query.where and isinstance(item, tree.Item) and is_maximum(item.value)
        if isinstance(value, tree.Call) and value.op == "Coalesce":
            return is_maximum(value.args[0])
        return isinstance(value, tree.Call) and value.op == "Max"

    def is_listed(value: tree.Expr) -> bool:
        if not (isinstance(value, tree.Call) and value.op in ("In", "Exists")):
            return False
        query = value.args[-1].query if isinstance(value.args[-1], tree.Nested) else None
        return isinstance(query, tree.Select) and all(map(is_match, tree.conjuncts(query.where)))

    def is_match(part: tree.Expr) -> bool:
        sides = part.args if isinstance(part, tree.Call) and part.op == "EQ" else ()
        return bool(sides) and all(isinstance(side, tree.Ref) for side in sides)

    if not isinstance(condition, tree.Call):
        return False
    if condition.op == "Not":
        return is_listed(condition.args[0])
    return condition.op in ("GT", "LT") and is_maximum(condition.args[condition.op == "GT"])


def columns_in(value: tree.Expr, *, bare: bool = False) -> list[str]:
    """The last part of each name in an expression. With `bare`, only of names with one part."""
    return [ref.path[-1] for ref in refs_in(value) if not (bare and ref.path[1:])]


def scalar_inputs(value: tree.Expr) -> list[tree.Ref] | None:
    """The columns of its own row that decide a value. None if anything else has a say."""

    def is_scalar(part: tree.Expr) -> bool:
        if isinstance(part, tree.Nested):
            return False
        if isinstance(part, tree.Call) and (part.aggregates or part.op in _NOT_SCALAR):
            return False
        return all(map(is_scalar, _operands(part)))

    if isinstance(value, tree.Call) and value.op == "Window":
        # With no order and no frame, a total is the same for all of its partition.
        total, *partition = value.args
        is_total = getattr(total, "op", "") in ("Sum", "Count", "Min", "Max", "Avg")
        if is_total and all(isinstance(part, tree.Ref | tree.Cast) for part in partition):
            value = tree.Call("Tuple", tuple(partition))
    return list(refs_in(value)) if is_scalar(value) else None


def _operands(value: tree.Expr) -> tuple[tree.Expr, ...]:
    if isinstance(value, tree.Cast | tree.Member):
        return (value.operand,)
    if isinstance(value, tree.Record):
        return value.values
    return value.args if isinstance(value, tree.Call) else ()


def refs_in(value: tree.Expr) -> Iterator[tree.Ref]:
    if isinstance(value, tree.Ref):
        yield value
    for operand in _operands(value):
        yield from refs_in(operand)


def _has_subquery(value: tree.Expr) -> bool:
    return isinstance(value, tree.Nested) or any(map(_has_subquery, _operands(value)))


def _keeps_order(value: tree.Expr) -> bool:
    if isinstance(value, tree.Cast):
        return value.type == "DATE" and _keeps_order(value.operand)
    if isinstance(value, tree.Call):
        return value.op in _DATE_FUNCTIONS and any(map(_keeps_order, value.args))
    return isinstance(value, tree.Ref)
