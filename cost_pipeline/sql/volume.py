"""What a query's text says about how many rows it reads and writes."""

import functools
from typing import NamedTuple

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from cost_pipeline.sql import tree
from cost_pipeline.sql.grouping import has_aggregate
from cost_pipeline.sql.queries import Queries

_DAYS = {"HOUR": 1 / 24, "DAY": 1, "WEEK": 7, "MONTH": 30, "QUARTER": 91, "YEAR": 365}
_NOW = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime)
_ISO_DATE_LENGTH = len("2000-01-01")


class Window(NamedTuple):
    """The start of the period that a filter keeps."""

    start: str
    days: float | None
    """How many days it spans, today included, where it is counted back from now."""


@functools.lru_cache(1024)
def windows(sql: str, dialect: str) -> frozenset[Window]:
    """Filters such as `day >= current_date - 3`. None are found in SQL that cannot be parsed."""
    try:
        parsed = parse_one(sql, dialect)
    except SqlglotError:
        return frozenset()
    starts = [
        _lower_end(comparison)
        for comparison in parsed.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.Between)
        if isinstance(comparison.find_ancestor(exp.Where, exp.Select), exp.Where)
    ]
    return frozenset(
        Window(start.sql(dialect, comments=False), _days(start))
        for start in starts
        if start and not start.find(exp.Column) and _is_a_time(start)
    )


@functools.lru_cache(1024)
def summarises(sql: str, dialect: str) -> bool:
    """The result has a row per group, so is taken to be small beside what it reads."""
    query: object = Queries(dialect).get(sql)
    ctes: dict[str, tree.Query] = {}
    while isinstance(query, tree.Select):
        values = (item.value for item in query.items if isinstance(item, tree.Item))
        is_grouped = query.group or query.group_all or query.distinct
        if is_grouped or any(has_aggregate(value, dialect) for value in values):
            return True
        ctes |= {cte.name: cte.query for cte in query.ctes}
        query = query.sources[0].origin if query.sources else None
        if isinstance(query, tree.Table):
            query = ctes.pop(".".join(query.path), None)
    return False


def _lower_end(comparison: exp.Expr) -> exp.Expr | None:
    if isinstance(comparison, exp.Between):
        return comparison.args.get("low")
    return comparison.args.get("this" if isinstance(comparison, exp.LT | exp.LTE) else "expression")


def _is_a_time(value: exp.Expr) -> bool:
    return value.find(*_NOW) is not None or any(
        text.is_string and len(text.name) >= _ISO_DATE_LENGTH and text.name[4:8:3] == "--"
        for text in value.find_all(exp.Literal)
    )


def _days(start: exp.Expr) -> float | None:
    if start.find(*_NOW) is None:
        return None
    counts = [text for text in start.find_all(exp.Literal) if text.name.lstrip("-").isdigit()]
    if len(counts) != 1:
        return None if counts else 1
    units = (_DAYS.get(unit.name.upper().removesuffix("S")) for unit in start.find_all(exp.Var))
    return 1 + abs(int(counts[0].name)) * next(filter(None, units), 1)
