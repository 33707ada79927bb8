"""The type of an expression, where the dialect leaves no doubt about it.

A type is a string. One that we cannot name holds `?` and a hash of how it was made, so two
unknown types are known to be the same when their strings are. A literal's type starts with `#`
until it meets a column, because warehouses fit literals to their neighbours.
"""

import functools
import re
from collections.abc import Sequence

from cost_pipeline.sql.decimals import duckdb_decimal

INTEGERS = ("TINYINT", "SMALLINT", "INT", "BIGINT", "INT128")
NULL, WHOLE, FRACTION, STRING = "#null", "#whole", "#fraction", "#string"


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NUMBERS = frozenset({*INTEGERS, "DECIMAL", "DOUBLE", WHOLE, FRACTION})
_PREDICATES = _names(
    "And Or Not EQ NEQ GT GTE LT LTE Is In Between Like ILike Exists NullSafeEQ NullSafeNEQ "
    "RegexpLike StartsWith EndsWith LogicalOr LogicalAnd"
)
_TEXT_TO_TEXT = _names(
    "Lower Upper Trim Substring Concat ConcatWs DPipe Replace Left Right Pad Initcap Reverse "
    "RegexpReplace RegexpExtract SplitPart GroupConcat"
)
_AS_FIRST = _names(
    "Min Max AnyValue First Last Lag Lead FirstValue LastValue NthValue Abs Neg Nullif Window "
    "Filter IgnoreNulls RespectNulls Distinct Order ArgMax ArgMin"
)
_COMMON = frozenset({"Coalesce", "Greatest", "Least"})
SCALAR_OPERATORS = (_PREDICATES | _TEXT_TO_TEXT | _COMMON) - _names(
    "Exists LogicalOr LogicalAnd GroupConcat"
) | _names("Add Sub Mul Div Mod Neg Abs Round Floor Ceil If Case Nullif SafeDivide Length")
_MOMENTS = ("TIMESTAMP", "TIMESTAMPTZ")
_FIXED = {
    "Interval": "INTERVAL",
    "Count": "BIGINT",
    "RowNumber": "BIGINT",
    "CurrentDate": "DATE",
    "TimeToStr": "TEXT",
}
_WHOLE_NUMBERS = ("Rank", "DenseRank", "Ntile", "Length", "DateDiff")
_ON_DOUBLES = dict.fromkeys(
    _names("Sqrt Pow Ln Exp Stddev StddevSamp StddevPop Variance PercentRank CumeDist"), "DOUBLE"
)
_FIXED_IN = {
    "duckdb": {
        **dict.fromkeys((*_WHOLE_NUMBERS, "Year", "Month", "Day", "Quarter"), "BIGINT"),
        **dict.fromkeys(("Week", "DayOfWeek", "DayOfYear", "Hour", "Minute"), "BIGINT"),
        **dict.fromkeys(("StrPosition", "ArraySize", "ApproxDistinct"), "BIGINT"),
        **_ON_DOUBLES,
        "CountIf": "INT128",
        "StrToTime": "TIMESTAMP",
        "TimeToUnix": "DOUBLE",
        "LastDay": "DATE",
        "CurrentTimestamp": "TIMESTAMPTZ",
        "MD5": "TEXT",
        "Date": "DATE",
    },
    "bigquery": {
        **dict.fromkeys((*_WHOLE_NUMBERS, "TimestampDiff", "DatetimeDiff", "CountIf"), "BIGINT"),
        **dict.fromkeys(("Year", "Quarter", "Month", "Day", "Hour", "Minute"), "BIGINT"),
        **dict.fromkeys(("StrPosition", "ArraySize", "ApproxDistinct"), "BIGINT"),
        **dict.fromkeys(("PercentRank", "CumeDist"), "DOUBLE"),
        "LastDay": "DATE",
        "CurrentTimestamp": "TIMESTAMPTZ",
        "MD5": "TEXT",
        "Date": "DATE",
    },
    "databricks": {
        **dict.fromkeys(("RowNumber", "Rank", "DenseRank", "Ntile", "Length"), "INT"),
        **dict.fromkeys(("Year", "Month", "Day", "Quarter"), "INT"),
        **_ON_DOUBLES,
        "CountIf": "BIGINT",
        "CurrentTimestamp": "TIMESTAMPTZ",
        "MD5": "TEXT",
    },
    "snowflake": {"Count": "DECIMAL(18,0)", "RowNumber": "DECIMAL(18,0)", "MD5": "TEXT"},
}
_BIGQUERY_AS_FIRST = frozenset({"DateTrunc", "TimestampTrunc", "DatetimeTrunc", "TimestampAdd"})


def unknown(*parts: object) -> str:
    return f"?{hash(parts) & 0xFFFFFFFFFFFF:x}"


def is_known(kind: str) -> bool:
    return "?" not in kind


@functools.cache
def family(kind: str) -> str:
    """The type without its size or its fields."""
    return re.split(r"[(<]", kind, maxsplit=1)[0]


def same_type(left: str, right: str) -> bool | None:
    """None when it cannot be told."""
    if left == right:
        return True
    if is_known(left) and is_known(right):
        return False
    fields = members(left), members(right)
    if fields[0] and fields[1] and [n for n, _ in fields[0]] != [n for n, _ in fields[1]]:
        return False
    outer = family(left), family(right)
    return False if all(map(is_known, outer)) and outer[0] != outer[1] else None


def settled(kind: str, dialect: str) -> str:
    """The type that a literal takes when it stands alone."""
    if kind[0] != "#":
        return kind
    if kind == STRING:
        return "TEXT"
    if dialect == "bigquery":
        return "DOUBLE" if family(kind) == FRACTION else "BIGINT"
    if kind == WHOLE and dialect != "snowflake":
        return "INT"
    if family(kind) == FRACTION and dialect == "duckdb":
        return kind.replace(FRACTION, "DECIMAL")
    return unknown(kind) if kind == NULL else f"DECIMAL({unknown(kind)})"


def element(kind: str) -> str:
    return kind[6:-1] if kind.startswith("ARRAY<") else unknown("element", kind)


@functools.cache
def members(kind: str) -> tuple[tuple[str, str], ...] | None:
    """The names and types in a struct, or in the structs of an array."""
    kind = element(kind) if kind.startswith("ARRAY<") else kind
    if not kind.startswith("STRUCT<"):
        return None
    found, depth, start = [], 0, 7
    for position, character in enumerate(kind[7:], 7):
        depth += (character in "<(") - (character in ">)")
        if depth < 0 or (character == "," and not depth):
            name, _, inner = kind[start:position].partition(":")
            found.append((name, inner or unknown(name)))
            start = position + 1
    return tuple(found)


def extends(old: str, new: str) -> bool:
    """`new` is the struct `old` with nothing but fields added, at any depth."""
    before, after = members(old), dict(members(new) or ())
    if before is None or family(old) != family(new):
        return same_type(old, new) is not False
    return all(name in after and extends(kind, after[name]) for name, kind in before)


def common(kinds: Sequence[str], dialect: str) -> str:
    """The type that holds all of `kinds`, as CASE, COALESCE and UNION need."""
    distinct = set(kinds) - {NULL}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else NULL
    if STRING in distinct and len(distinct) == 2:
        (other,) = distinct - {STRING}
        if other in ("TEXT", "DATE", "TIMESTAMP", "TIMESTAMPTZ") and dialect != "databricks":
            return other
    return _numeric(sorted(distinct), dialect) or unknown("common", *sorted(distinct))


def result_type(op: str, detail: str, kinds: Sequence[str], dialect: str) -> str | None:
    """None if the result's type is not known."""
    if op in _PREDICATES:
        return "BOOLEAN"
    if fixed := _FIXED_IN.get(dialect, _FIXED).get(op) or _FIXED.get(op):
        return fixed
    if not kinds:
        return None
    first = kinds[0]
    if op in _AS_FIRST or (op in _BIGQUERY_AS_FIRST and dialect == "bigquery"):
        return first
    if op in _COMMON:
        return common(kinds, dialect)
    if op == "If":
        return common(kinds[1:], dialect)
    if op == "Case":
        return common(kinds[detail == "subject" :], dialect)
    if op in _TEXT_TO_TEXT:
        is_text = op in ("Lower", "Upper", "ConcatWs") or "TEXT" in kinds or STRING in kinds
        return "TEXT" if is_text and family(first) not in ("ARRAY", "BINARY") else None
    if op in ("Add", "Sub") and first == "DATE" and kinds[1] in (WHOLE, "INT"):
        return first
    if op in ("Add", "Sub") and kinds[1] == "INTERVAL" and first in (*_MOMENTS, "DATE"):
        is_widened = dialect in ("duckdb", "postgres", "redshift", "bigquery")
        return first if first != "DATE" else "TIMESTAMP" if is_widened else None
    if dialect == "duckdb" and (kind := _in_duckdb(op, kinds)):
        return kind
    if op in ("Add", "Sub", "Mul", "Mod"):
        return _numeric(kinds, dialect, computed=op)
    if op in ("Div", "SafeDivide", "Avg"):
        return _quotient(op, kinds, dialect)
    if op == "Sum":
        return _sum(settled(first, dialect), dialect)
    if op == "Round" and (first == "DOUBLE" or (first, dialect) == ("DECIMAL", "bigquery")):
        return first
    if op == "Round" and first in INTEGERS:
        return {"bigquery": "DOUBLE", "duckdb": first}.get(dialect)
    if op == "ArrayAgg" and dialect in ("bigquery", "duckdb", "databricks"):
        return f"ARRAY<{settled(first, dialect)}>"
    return None


def _in_duckdb(op: str, kinds: Sequence[str]) -> str | None:
    if op == "Sub" and kinds[0] == kinds[1] and kinds[0] in (*_MOMENTS, "DATE"):
        return "BIGINT" if kinds[0] == "DATE" else "INTERVAL"
    if op == "IntDiv" and set(kinds) <= {*INTEGERS, WHOLE}:
        return _numeric(kinds, "duckdb")
    if op in ("Floor", "Ceil") and kinds[0] == "DOUBLE":
        return "DOUBLE"
    return None


def rounded(kind: str, digits: str, dialect: str) -> str | None:
    """DuckDB keeps a decimal's width, and no more of its scale than was asked for."""
    sized = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind) if dialect == "duckdb" else None
    if not (sized and digits.isdigit()):
        return None
    return f"DECIMAL({sized[1]},{min(int(sized[2]), int(digits))})"


def copies_type(op: str) -> bool:
    return op in _AS_FIRST or op in _COMMON or op in ("Sum", "If", "Case")


def _numeric(kinds: Sequence[str], dialect: str, computed: str = "") -> str | None:
    families = set(map(family, kinds))
    if not families <= _NUMBERS:
        return None
    if "DOUBLE" in families:
        return "DOUBLE"
    if not families & {"DECIMAL", FRACTION}:
        sized = [kind for kind in INTEGERS if kind in kinds]
        if WHOLE in kinds and sized and sized[-1] in INTEGERS[:2]:
            return None
        return sized[-1] if sized else WHOLE
    if dialect == "bigquery":
        return "DECIMAL" if "DECIMAL" in families else "DOUBLE"
    if dialect == "duckdb" and computed == "Mod":
        return None
    exact = duckdb_decimal(computed, kinds) if dialect == "duckdb" else None
    return exact or f"DECIMAL({unknown(computed, *sorted(kinds))})"


def _quotient(op: str, kinds: Sequence[str], dialect: str) -> str | None:
    families = set(map(family, kinds))
    if not families <= _NUMBERS:
        return None
    if dialect == "duckdb" or "DOUBLE" in families:
        return "DOUBLE"
    if dialect == "bigquery":
        return "DECIMAL" if "DECIMAL" in families else "DOUBLE"
    if dialect == "databricks" and not families & {"DECIMAL", FRACTION}:
        return "DOUBLE"
    if dialect == "postgres" and op == "Avg":
        return "DECIMAL"
    return None if op == "Avg" else _numeric(kinds, dialect, computed=op)


def _sum(kind: str, dialect: str) -> str | None:
    if kind == "DOUBLE" or (dialect == "bigquery" and is_known(kind)):
        return kind
    if kind in INTEGERS:
        is_widened = (dialect, kind) == ("postgres", "BIGINT")
        return "INT128" if dialect == "duckdb" else "DECIMAL" if is_widened else "BIGINT"
    if family(kind) != "DECIMAL":
        return None
    if dialect == "duckdb" and is_known(kind):
        return f"DECIMAL(38,{kind.partition(',')[2]}"
    return f"DECIMAL({unknown('Sum', kind)})"
