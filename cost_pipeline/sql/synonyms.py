"""One spelling for expressions that always give the same value, so that rewording is no drift."""

from collections.abc import Callable

from cost_pipeline.sql import tree, types

_NULL = tree.Constant("null", types.NULL)
_TRUE = tree.Constant("True", "BOOLEAN")
_OPPOSITES = {"EQ": "NEQ", "NEQ": "EQ", "GT": "LTE", "LTE": "GT", "LT": "GTE", "GTE": "LT"}
_PARTS = {part.lower(): part for part in ("Year", "Quarter", "Month", "Day", "Hour", "Minute")}


def _is(value: tree.Expr, op: str) -> tuple[tree.Expr, ...]:
    """Its operands, if it is a call of `op`."""
    return value.args if type(value) is tree.Call and value.op == op else ()


def _if(call: tree.Call, _: str) -> tree.Expr:
    # With two operands, it is a branch of a CASE.
    if len(call.args) < 3:
        return call
    return _case(tree.Call("Case", (tree.Call("If", call.args[:2], "thistrue"), call.args[2])), "")


def _case(call: tree.Call, _: str) -> tree.Expr:
    parts = call.args
    if call.detail == "subject":
        subject, *parts_left = parts
        if type(subject) is not tree.Ref:
            return call
        parts = tuple(
            tree.Call("If", (tree.Call("EQ", (subject, when[0])), when[1]), "thistrue")
            if len(when := _is(part, "If")) == 2
            else part
            for part in parts_left
        )
    last = parts[-1]
    if type(last) is tree.Call and (last.op == "Case" or len(_is(last, "If")) == 3):
        inner = SYNONYMS[last.op](last, "")
        if type(inner) is tree.Call and not inner.detail:
            parts = (*parts[:-1], *inner.args)
    parts = parts[:-1] if parts[-1] == _NULL else parts
    return call if parts is call.args else tree.Call("Case", parts)


def _between(call: tree.Call, _: str) -> tree.Expr:
    value, low, high = call.args
    if "symmetric" in call.detail or type(value) not in (tree.Ref, tree.Cast):
        return call
    return tree.Call("And", (tree.Call("GTE", (value, low)), tree.Call("LTE", (value, high))))


def _and(call: tree.Call, _: str) -> tree.Expr:
    parts = tuple(conjuncts(call)) or call.args
    return parts[0] if len(parts) == 1 else tree.Call("And", parts)


def _in(call: tree.Call, _: str) -> tree.Expr:
    value, *listed = call.args
    if not (listed and all(type(item) is tree.Constant for item in listed)):
        return call
    items = sorted(set(listed), key=lambda item: getattr(item, "text", ""))
    return tree.Call("In" if items[1:] else "EQ", (value, *items))


def _or(call: tree.Call, _: str) -> tree.Expr:
    pairs = [_is(part, "EQ") for part in call.args]
    if not all(pair and pair[0] == pairs[0][0] for pair in pairs):
        return call
    listed = tree.Call("In", (pairs[0][0], *(pair[1] for pair in pairs)), "as written")
    return call if (same := _in(listed, "")) is listed else same


def _not(call: tree.Call, dialect: str) -> tree.Expr:
    inner = call.args[0]
    inner = _in(inner, dialect) if type(inner) is tree.Call and inner.op == "In" else inner
    # BigQuery orders NaN neither before nor after a number.
    if type(inner) is tree.Call and inner.op in (
        ("EQ", "NEQ") if dialect == "bigquery" else _OPPOSITES
    ):
        return tree.Call(_OPPOSITES[inner.op], inner.args)
    return call


def _coalesce(call: tree.Call, _: str) -> tree.Expr:
    parts = [inner for part in call.args for inner in _is(part, "Coalesce") or (part,)]
    return tree.Call("Coalesce", tuple(parts))


def _field(call: tree.Call, _: str) -> tree.Expr:
    struct, name = call.args
    is_named = type(name) is tree.Constant and name.type == types.STRING
    return (
        tree.Member(struct, name.text.lower()) if type(name) is tree.Constant and is_named else call
    )


def _date(call: tree.Call, _: str) -> tree.Expr:
    return tree.Cast(call.args[0], "DATE") if call.detail == "this" else call


def _part(call: tree.Call, dialect: str) -> tree.Expr:
    if call.op == "Anonymous" and not call.detail.startswith("this=date_partexpressions2"):
        return call
    unit = call.args[0].text.lower() if type(call.args[0]) is tree.Constant else ""
    is_whole = unit in _PARTS and dialect in ("duckdb", "bigquery", "snowflake")
    return tree.Call(_PARTS[unit], call.args[1:], "this") if is_whole else call


def _quotient(call: tree.Call, dialect: str) -> tree.Expr:
    """These two never divide whole numbers into a whole number, so `100.0` is `100`."""
    left, right = call.args
    if type(right) is tree.Constant and dialect in ("duckdb", "bigquery"):
        whole, _, fraction = right.text.partition(".")
        if right.type.startswith(types.FRACTION) and whole and not fraction.strip("0"):
            return tree.Call("Div", (left, tree.Constant(whole, types.WHOLE)), call.detail)
    return call


def _window(call: tree.Call, _: str) -> tree.Expr:
    """A named window's definition is its last operand."""
    named = _is(call.args[-1], "Window") if call.args[1:] else ()
    return tree.Call("Window", (*call.args[:-1], *named) if named else call.args)


SYNONYMS: dict[str, Callable[[tree.Call, str], tree.Expr]] = {
    "If": _if,
    "Case": _case,
    "Between": _between,
    "And": _and,
    "In": _in,
    "Or": _or,
    "Not": _not,
    "Coalesce": _coalesce,
    "StructExtract": _field,
    "Date": _date,
    "TsOrDsToDate": _date,
    "Extract": _part,
    "Anonymous": _part,
    "Div": _quotient,
    "Window": _window,
}
"""By operator. Each takes the call and the dialect."""


def conjuncts(condition: tree.Expr | None) -> list[tree.Expr]:
    """What must all hold, with each BETWEEN as its two comparisons."""
    found: list[tree.Expr] = []
    for part in tree.conjuncts(condition):
        if type(part) is tree.Call and part.op == "Between":
            found += tree.conjuncts(_between(part, ""))
        elif not _is_always_true(part):
            found.append(part)
    return found


def _is_always_true(condition: tree.Expr) -> bool:
    sides = _is(condition, "EQ")
    is_same = bool(sides) and type(sides[0]) is tree.Constant and sides[0] == sides[1] != _NULL
    return is_same or condition == _TRUE
