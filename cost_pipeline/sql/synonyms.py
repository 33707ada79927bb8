"""Rewrite equivalent expressions into one form, so that they get the same fingerprint.

`if(c, a, b)` and `case when c then a else b end` are an example. Each function in `REWRITES`
handles one such pair, and the evaluator also ignores the order of the operands of `COMMUTATIVE`
operators. Any other difference counts as a change of logic.
"""

from collections.abc import Callable

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.dialects import Dialect
from cost_pipeline.sql.tree import Call, Constant, Expr, args_of

COMMUTATIVE = frozenset({"And", "Or", "EQ", "NEQ", "Add", "Mul", "NullSafeEQ", "NullSafeNEQ"})
MIRRORED = {"LT": "GT", "LTE": "GTE"}
"""`a < b` is `b > a`."""

_NULL = Constant("null", types.NULL)
_TRUE = Constant("True", "BOOLEAN")
_OPPOSITES = {"EQ": "NEQ", "NEQ": "EQ", "GT": "LTE", "LTE": "GT", "LT": "GTE", "GTE": "LT"}
_WHOLE_PARTS = ("year", "quarter", "month", "day", "hour", "minute")


def _if(call: Call, dialect: Dialect) -> Expr:
    """`if(c, a, b)` is `case when c then a else b end`."""
    if len(call.args) < 2 or call.detail:
        return call
    return _case(Call("Case", (Call("When", call.args[:2]), *call.args[2:])), dialect)


def _case_of(call: Call, dialect: Dialect) -> Expr:
    """`case x when 1 then a end` is `case when x = 1 then a end`."""
    subject, *parts = call.args
    if type(subject) is not tree.Ref:
        return call
    branches = (
        Call("When", (Call("EQ", (subject, when[0])), when[1]))
        if (when := args_of(part, "WhenEqual"))
        else part
        for part in parts
    )
    return _case(Call("Case", tuple(branches)), dialect)


def _case(call: Call, dialect: Dialect) -> Expr:
    """A CASE in the ELSE of another continues it, and `else null` says nothing."""
    *branches, last = call.args
    if type(last) is Call and last.op in ("Case", "CaseOf", "if"):
        if inner := args_of(REWRITES[last.op](last, dialect), "Case"):
            return Call("Case", (*branches, *inner))
    return Call("Case", tuple(branches)) if last == _NULL else call


def _between(call: Call, _: object = None) -> Expr:
    """`x between a and b` is `x >= a and x <= b`."""
    value, low, high = call.args
    column = value.operand if type(value) is tree.Cast else value
    if call.detail or type(column) is not tree.Ref:
        return call
    return Call("And", (Call("GTE", (value, low)), Call("LTE", (value, high))))


def _and(call: Call, _: Dialect) -> Expr:
    """`x and true` and `1 = 1 and x` are `x`."""
    parts = tuple(conjuncts(call)) or call.args
    is_a_test = type(parts[0]) is Call and parts[0].op in _OPPOSITES
    return parts[0] if len(parts) == 1 and is_a_test else Call("And", parts)


def _in(call: Call, _: Dialect) -> Expr:
    """A list of constants has no order and no repeats, and `x in (1)` is `x = 1`."""
    value, *listed = call.args
    constants = {item for item in listed if type(item) is Constant}
    if call.detail or not listed or not constants.issuperset(listed):
        return call
    items = sorted(constants, key=lambda item: (item.text, item.type))
    return Call("In" if items[1:] else "EQ", (value, *items))


def _or(call: Call, dialect: Dialect) -> Expr:
    """`x = 1 or x = 2` is `x in (1, 2)`."""
    pairs = [args_of(part, "EQ") for part in call.args]
    if not all(pair and pair[0] == pairs[0][0] and type(pair[1]) is Constant for pair in pairs):
        return call
    return _in(Call("In", (pairs[0][0], *(pair[1] for pair in pairs))), dialect)


def _not(call: Call, dialect: Dialect) -> Expr:
    """`not a = b` is `a <> b`, `not a < b` is `a >= b`, and `not a like b` is `a not like b`."""
    inner = call.args[0]
    inner = _in(inner, dialect) if type(inner) is Call and inner.op == "In" else inner
    # `not a = any (...)` is not `a <> any (...)`.
    if type(inner) is not Call or inner.detail or _is_quantified(inner):
        return call
    if inner.op in ("Like", "ILike"):
        return Call(inner.op, inner.args, "negate=True ")
    is_opposite = inner.op in (_OPPOSITES if dialect.orders_nan else ("EQ", "NEQ"))
    return Call(_OPPOSITES[inner.op], inner.args) if is_opposite else call


def _is_quantified(comparison: Call) -> bool:
    return any(args_of(side, "Any", "All", "any", "all", "some") for side in comparison.args)


def _coalesce(call: Call, _: Dialect) -> Expr:
    """`coalesce(a, coalesce(b, c))` is `coalesce(a, b, c)`."""
    parts = [inner for part in call.args for inner in args_of(part, "coalesce") or (part,)]
    return Call("coalesce", tuple(parts))


def _count(call: Call, _: Dialect) -> Expr:
    """`count(1)` is `count(*)`."""
    is_of_rows = call.args in ((Constant("1", types.WHOLE),), (Call("Star"),))
    return Call("count", (), "", call.aggregates) if is_of_rows else call


def _struct_extract(call: Call, _: Dialect) -> Expr:
    """`struct_extract(s, 'a')` is `s.a`."""
    name = call.args[-1] if len(call.args) == 2 else None
    is_named = type(name) is Constant and name.type == types.STRING
    return tree.Member(call.args[0], name.text) if is_named else call  # type: ignore[union-attr]


def _date_part(call: Call, dialect: Dialect) -> Expr:
    """`year(d)` and `date_part('year', d)` are `extract(year from d)`."""
    unit, values = call.op, call.args
    if unit not in _WHOLE_PARTS and values and type(values[0]) is Constant:
        unit, values = values[0].text.lower(), values[1:]
    if unit not in _WHOLE_PARTS or len(values) != 1 or not dialect.names_date_parts:
        return call
    return Call("Extract", (Constant(unit, types.KEYWORD), *values))


def _quotient(call: Call, dialect: Dialect) -> Expr:
    """`x / 100.0` is `x / 100`, where whole numbers do not divide into a whole number."""
    left, right = call.args
    if type(right) is Constant and dialect.divides_exactly:
        whole, _, fraction = right.text.partition(".")
        if right.type.startswith(types.FRACTION) and whole and not fraction.strip("0"):
            return Call("Div", (left, Constant(whole, types.WHOLE)))
    return call


REWRITES: dict[str, Callable[[Call, Dialect], Expr]] = {
    "if": _if,
    "CaseOf": _case_of,
    "Case": _case,
    "Between": _between,
    "And": _and,
    "In": _in,
    "Or": _or,
    "Not": _not,
    "coalesce": _coalesce,
    "count": _count,
    "struct_extract": _struct_extract,
    **dict.fromkeys(("Extract", "date_part", *_WHOLE_PARTS), _date_part),
    "Div": _quotient,
}


def conjuncts(condition: Expr | None) -> list[Expr]:
    """What must all hold, with each BETWEEN as its two comparisons, and without `1 = 1`."""
    found: list[Expr] = []
    for part in tree.conjuncts(condition):
        if type(part) is Call and part.op == "Between":
            found += tree.conjuncts(_between(part))
        elif not _is_always_true(part):
            found.append(part)
    return found


def _is_always_true(condition: Expr) -> bool:
    sides = args_of(condition, "EQ")
    is_same = bool(sides) and type(sides[0]) is Constant and sides[0] == sides[1] != _NULL
    return is_same or condition == _TRUE
