"""How many days a query's time filters keep, worked out by evaluating them.

`day >= add_months(current_date(), -12)` is evaluated as if run on each day of a year, and keeps 366
days on average. A filter that uses anything we cannot evaluate keeps an unknown number.
"""

import calendar
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from statistics import fmean

from cost_pipeline.sql import tree
from cost_pipeline.sql.volatile import NOW

_DAY = timedelta(days=1)
_SAMPLES = [datetime(2022, 7, 1) + _DAY * n for n in range(365)]  # noqa: DTZ001
_LATEST_PARTITION = tree.Ref(("_dbt_max_partition",))
_SHIFTS = {"dateadd": 1, "timestampadd": 1, "timeadd": 1} | {
    f"{kind}_{way}": sign
    for kind in ("date", "datetime", "timestamp")
    for way, sign in (("add", 1), ("sub", -1))
}
_TRUNCATIONS = ("date_trunc", "datetime_trunc", "timestamp_trunc", "trunc")
_CONVERSIONS = (
    "Paren",
    "date",
    "datetime",
    "timestamp",
    "to_date",
    "to_timestamp",
    "coalesce",
    "ifnull",
)
_FORMATS = {"format_date": 1, "format_timestamp": 1, "format_datetime": 1, "date_format": 0}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SPELLINGS = {"mm": "month", "mon": "month", "yy": "year", "yyyy": "year", "dd": "day"}
_SPELLINGS |= {"isoweek": "week", "isoyear": "year"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LOWER_ENDS = {"GT": 1, "GTE": 1, "LT": 0, "LTE": 0}
"""For each comparison, the operand that is the lower end if it is the constant one."""


@dataclass(frozen=True)
class Window:
    """The period that a query keeps of one column. Two spellings of one period are equal."""

    days: float | None = None
    """Its mean length, today included; None if it was not evaluated, or starts on a fixed date."""
    days_back: float | None = None
    """How long ago it starts."""
    first_day: date | None = None
    """Where it starts, if that is a fixed date."""
    conditions: tuple[tree.Expr, ...] = ()
    """The filter's expressions, kept when its length is unknown so that two filters can be
    compared."""
    column: str | None = field(default=None, compare=False)


class _UnknownError(Exception):
    pass


def windows(query: tree.Query | str) -> frozenset[Window]:
    """None are found in SQL that could not be parsed."""
    parts = () if isinstance(query, str) else tree.walk(query)
    selects = (part for part in parts if isinstance(part, tree.Select))
    return frozenset(window for select in selects for window in _windows_of(select.where))


def _windows_of(where: tree.Expr | None) -> Iterator[Window]:
    ends: dict[tree.Expr, tuple[list[tree.Expr], list[tree.Expr]]] = defaultdict(lambda: ([], []))
    for condition in filter(_is_about_time, tree.conjuncts(where)):
        op, args = (condition.op, condition.args) if isinstance(condition, tree.Call) else ("", ())
        varying = [arg for arg in args if set(tree.refs_in(arg)) - {_LATEST_PARTITION}]
        if op == "Or" and len(timed := list(filter(_is_about_time, args))) == 1:
            yield from _windows_of(timed[0])
        elif len(varying) != 1 or _is_about_time(varying[0]):
            yield Window(conditions=(condition,))
        elif op == "Between" and varying[0] is args[0]:
            ends[args[0]][0].append(args[1])
            ends[args[0]][1].append(args[2])
        elif op in (*_LOWER_ENDS, "EQ"):
            constant = 1 if varying[0] is args[0] else 0
            starts, stops = ends[varying[0]]
            if op == "EQ" or _LOWER_ENDS[op] == constant:
                starts.append(args[constant])
            if op == "EQ" or _LOWER_ENDS[op] != constant:
                stops.append(args[constant])
        else:
            yield Window(conditions=(condition,))
    for filtered, (starts, stops) in ends.items():
        if window := _window(tuple(starts), tuple(stops)):
            yield replace(window, column=next(tree.refs_in(filtered)).path[-1])


@functools.lru_cache(1024)
def _window(starts: tuple[tree.Expr, ...], stops: tuple[tree.Expr, ...]) -> Window | None:
    unknown = Window(conditions=(*starts, tree.Call("Until"), *stops))
    try:
        firsts = [max((_time(s, now) for s in starts), default=now) for now in _SAMPLES]
        lasts = [min([now, *(_time(stop, now) for stop in stops)]) for now in _SAMPLES]
    except (_UnknownError, OverflowError, ValueError):
        return unknown
    if not starts:
        # `day < current_date` keeps all history, as no filter does.
        return None if _mean_days(lasts, _SAMPLES) <= 1 and lasts[0] != lasts[-1] else unknown
    if firsts[0] == firsts[-1]:
        return Window(first_day=firsts[0].date(), conditions=unknown.conditions)
    if lasts[0] == lasts[-1] or (days := _mean_days(firsts, lasts) + 1) <= 0:
        return unknown
    return Window(days, _mean_days(firsts, _SAMPLES))


def _mean_days(starts: Sequence[datetime], ends: Sequence[datetime]) -> float:
    return round(fmean((end - start) / _DAY for start, end in zip(starts, ends, strict=True)), 4)


def _is_about_time(value: tree.Expr) -> bool:
    def tells(part: object) -> bool:
        if isinstance(part, tree.Constant):
            return bool(_DATE.match(part.text))
        return isinstance(part, tree.Call) and part.op in NOW

    def moves_the_latest(part: object) -> bool:
        """Such as three days before the newest row that is stored."""
        is_shift = isinstance(part, tree.Call) and part.op in (*_SHIFTS, "add_months", "Add", "Sub")
        inside = tree.walk(part) if is_shift and isinstance(part, tree.Call) else ()
        return any(each == _LATEST_PARTITION or _is_max(each) for each in inside)

    return any(tells(part) or moves_the_latest(part) for part in tree.walk(value))


def _is_max(part: object) -> bool:
    return isinstance(part, tree.Call) and part.op == "max"


def _time(value: tree.Expr, now: datetime) -> datetime:
    """Evaluate a date expression as of `now`. A `max(...)` counts as `now`, on the assumption that
    the table is up to date."""
    if value == _LATEST_PARTITION or _is_max(value):
        return now
    if isinstance(value, tree.Cast):
        return _time(value.operand, now)
    if isinstance(value, tree.Constant) and (written := _DATE.match(value.text)):
        return datetime.fromisoformat(written[0])
    if isinstance(value, tree.Nested) and isinstance(value.query, tree.Select):
        item = value.query.items[0]
        if isinstance(item, tree.Item):
            return _time(item.value, now)
    if not isinstance(value, tree.Call):
        raise _UnknownError
    op, args = value.op, value.args
    if op in NOW:
        return now
    if op in _CONVERSIONS and 0 < len(args) < 3:
        return _time(args[0], now)
    if op in _FORMATS and len(args) == 2:
        return _time(args[_FORMATS[op]], now)
    if op in ("least", "greatest"):
        return (min if op == "least" else max)(_time(arg, now) for arg in args)
    if op in _TRUNCATIONS and len(args) > 1:
        unit, moment = args[:2] if _unit(args[0]) else (args[1], args[0])
        return _truncated(_time(moment, now), _unit(unit))
    if op == "add_months" and len(args) == 2:
        return _shifted(_time(args[0], now), _number(args[1]), "month")
    if op in _SHIFTS and len(args) == 3:
        return _shifted(_time(args[2], now), _SHIFTS[op] * _number(args[1]), _unit(args[0]))
    if (sign := (_SHIFTS | {"Add": 1, "Sub": -1}).get(op)) and len(args) == 2:
        count, name = _amount(args[1])
        return _shifted(_time(args[0], now), sign * count, name)
    raise _UnknownError


def _amount(value: tree.Expr) -> tuple[float, str | None]:
    """An interval as a count and a unit. A plain number is of days."""
    op, args = (value.op, value.args) if isinstance(value, tree.Call) else ("", ())
    if op == "Interval" and len(args) == 2:
        return _number(args[0]), _unit(args[1])
    if op == "Mul":  # `interval '1 day' * -3`, as dbt.dateadd writes it.
        (first, one), (second, other) = map(_amount, args)
        return first * second, other if one == "day" else one
    return _number(value), "day"


def _number(value: tree.Expr) -> float:
    if isinstance(value, tree.Constant):
        return float(value.text)
    op, args = (value.op, value.args) if isinstance(value, tree.Call) else ("", ())
    match op, [_number(arg) for arg in args]:
        case "Neg" | "Paren", [number]:
            return -number if op == "Neg" else number
        case "Add" | "Sub", [first, second]:
            return first + second if op == "Add" else first - second
        case "Mul", [first, second]:
            return first * second
    raise _UnknownError


def _unit(value: tree.Expr) -> str | None:
    word = value.text.lower() if isinstance(value, tree.Constant) else ""
    word = _SPELLINGS.get(word) or word.removesuffix("s")
    return word if word in _SECONDS or word in _MONTHS else None


def _shifted(moment: datetime, count: float, unit: str | None) -> datetime:
    if unit in _SECONDS:
        return moment + timedelta(seconds=count * _SECONDS[unit])
    if unit not in _MONTHS:
        raise _UnknownError
    year, month = divmod(moment.year * 12 + moment.month - 1 + int(count) * _MONTHS[unit], 12)
    day = min(moment.day, calendar.monthrange(year, month + 1)[1])
    return moment.replace(year=year, month=month + 1, day=day)


def _truncated(moment: datetime, unit: str | None) -> datetime:
    if unit in _MONTHS:
        return moment.replace(month=moment.month - (moment.month - 1) % _MONTHS[unit], day=1)
    if unit is None:
        raise _UnknownError
    return moment - _DAY * moment.weekday() if unit == "week" else moment
