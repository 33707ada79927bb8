"""Exactly which days a condition keeps, and whether it keeps them whole.

`time_windows` gives a filter's mean length, which is enough for a price. To tell whether a run
writes again all that it deletes, a single day matters.
"""

import contextlib
import operator
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta

from cost_pipeline.sql import tree
from cost_pipeline.sql.moments import (
    UNITS,
    UnknownTimeError,
    is_latest,
    is_shift,
    moment,
    truncated,
    varying_among,
    whole_unit,
)
from cost_pipeline.sql.time_windows import is_about_time
from cost_pipeline.sql.volatile import NOW

_DAYS_LOOKED_AT = 4000
_COMPARISONS = {
    "GT": operator.gt,
    "GTE": operator.ge,
    "LT": operator.lt,
    "LTE": operator.le,
    "EQ": operator.eq,
}
_MIRRORED = {"GT": "LT", "GTE": "LTE", "LT": "GT", "LTE": "GTE"}


Conditions = tuple[tree.Expr, ...]


def row_selects(query: tree.Query) -> list[tree.Select]:
    """Those whose rows reach the result: not a subquery that gives a value, such as the latest
    stored day."""
    parts = list(tree.walk(query))
    nested = {id(p) for part in parts if isinstance(part, tree.Nested) for p in tree.walk(part)}
    return [part for part in parts if isinstance(part, tree.Select) and id(part) not in nested]


def is_timed(condition: tree.Expr) -> bool:
    return is_about_time(condition) or reads_the_latest(condition)


def reads_the_latest(condition: tree.Expr) -> bool:
    return any(map(is_latest, tree.walk(condition)))


def ends_at_the_latest(condition: tree.Expr) -> bool:
    """Such as `ts < (select max(ts) from t)`."""
    with contextlib.suppress(UnknownTimeError):
        ops = {op for op, _, _ in _comparisons(condition)}
        return ops <= {"LT", "LTE"} and reads_the_latest(condition)
    return False


def days_kept(
    conditions: Conditions, today: date, units: Mapping[str, str]
) -> frozenset[date] | None:
    """The days up to `today` of which the conditions keep any rows. None if that is not known.

    `units` says what some columns are a whole number of. Any other is taken for a date.
    """
    now = datetime.combine(today, time())
    days = [now - timedelta(back) for back in range(_DAYS_LOOKED_AT)]
    with contextlib.suppress(UnknownTimeError, OverflowError, ValueError):
        for op, column, bounds in (c for condition in conditions for c in _comparisons(condition)):
            unit, values = _unit_of(column, units) or "day", [moment(b, now) for b in bounds]
            if unit not in UNITS[UNITS.index("day") :]:
                # A time later than midnight is on the same day.
                op, unit = {"GT": "GTE"}.get(op, op), "day"
                values = [v if op == "LT" else truncated(v, "day") for v in values]
            holds = _COMPARISONS[op]
            days = [day for day in days if any(holds(truncated(day, unit), v) for v in values)]
        return frozenset(day.date() for day in days)
    return None


def cutting_columns(conditions: Conditions, unit: str, units: Mapping[str, str]) -> Iterator[str]:
    """The columns whose condition begins or ends inside a `unit`, as `ts > now() - interval 6 hour`
    does inside a day. An end at `now()` cuts off nothing that exists."""
    for condition in conditions:
        with contextlib.suppress(UnknownTimeError, ValueError):
            for op, column, bounds in _comparisons(condition):
                if op in ("LT", "LTE") and getattr(bounds[0], "op", None) in NOW:
                    continue
                own = _unit_of(column, units)
                ends = filter(None, (whole_unit(bound, units) for bound in bounds))
                cuts = [max(own or UNITS[0], end, key=UNITS.index) for end in ends]
                # `ts in (...)` keeps only those instants.
                cuts += [own] if op == "EQ" and own else []
                if any(UNITS.index(cut) < UNITS.index(unit) for cut in cuts):
                    yield next(tree.refs_in(column)).path[-1]


def _comparisons(condition: tree.Expr) -> list[tuple[str, tree.Expr, tuple[tree.Expr, ...]]]:
    """Each as an operator, the column's side, and the values of which one must fit."""
    op, args = (condition.op, condition.args) if isinstance(condition, tree.Call) else ("", ())
    varying = varying_among(args)
    if len(varying) != 1:
        raise UnknownTimeError
    column, is_first = varying[0], varying[0] is args[0]
    if op == "Between" and is_first:
        return [("GTE", column, args[1:2]), ("LTE", column, args[2:3])]
    if op == "In" and is_first and not any(isinstance(arg, tree.Nested) for arg in args):
        return [("EQ", column, args[1:])]
    if op in _COMPARISONS:
        return [(op, column, args[1:]) if is_first else (_MIRRORED.get(op, op), column, args[:1])]
    raise UnknownTimeError


def _unit_of(column: tree.Expr, units: Mapping[str, str]) -> str | None:
    """What the column's side is a whole number of. It may be cast or truncated, but not shifted."""
    unit = whole_unit(column, units)
    if any(map(is_shift, tree.walk(column))) or not (unit or isinstance(column, tree.Ref)):
        raise UnknownTimeError
    return unit
