"""The precision and scale of a DECIMAL result, such as that of `DECIMAL(10,2) * DECIMAL(5,1)`.

Only DuckDB's and Spark's rules are here, as the tests can check those against the real engines.
Elsewhere the digits are unknown.
"""

import re
from collections.abc import Sequence

from cost_pipeline.sql import types
from cost_pipeline.sql.dialects import Dialect

_Size = tuple[int, int]
"""Precision and scale."""
_SIZED = re.compile(r"(?:DECIMAL|#fraction)\((\d+),(\d+)\)")
_WHOLE_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19, types.WHOLE: 10}
_FITS_64_BITS, _MAX_DIGITS, _SPARK_MIN_SCALE = 18, 38, 6
_SAME_SIZE = ("", "abs", "negative", "positive", "nullifzero", "approx_percentile")
_OPERATORS = {"try_add": "Add", "try_subtract": "Sub", "try_multiply": "Mul", "try_divide": "Div"}
_OPERATORS |= {"mod": "Mod", "pmod": "Mod", "try_mod": "Mod", "bround": "round", "trunc": "round"}
_OPERATORS |= {"try_sum": "sum", "try_avg": "avg", "floor": "ceil", "Sub": "Add"}
ARITHMETIC = frozenset({"Add", "Mul", "Div", "Mod", *_OPERATORS}) - {"bround", "trunc", "floor"}
ROUNDING = frozenset({"round", "bround", "trunc"})


def decimal_type(dialect: Dialect, op: str, kinds: Sequence[str], literals: Sequence[str]) -> str:
    """`op` is empty for the type that holds all of `kinds`. `literals` are the operands' texts."""
    if dialect.decimal_digits == "none":
        return "DECIMAL"
    name = _OPERATORS.get(op, op)
    name = _OPERATORS.get(name, name)
    count = 1 if name in ("round", "approx_percentile") else len(kinds)
    pairs = zip(kinds[:count], literals or [""] * count, strict=False)
    sizes = [size for pair in pairs if (size := _size(dialect, *pair))]
    places = literals[1] if name == "round" and literals[1:] else "0"
    size = None
    if len(sizes) == count and count and places.isdigit():
        rule = _duckdb if dialect.decimal_digits == "duckdb" else _spark
        size = rule(name, sizes, int(places)) if dialect.decimal_digits != "unknown" else None
    if size is None or size[0] > _MAX_DIGITS:
        return f"DECIMAL({types.unknown(op, *sorted(kinds), *literals)})"
    return f"DECIMAL({size[0]},{size[1]})"


def _size(dialect: Dialect, kind: str, literal: str) -> _Size | None:
    is_spark = dialect.decimal_digits == "spark"
    if sized := _SIZED.fullmatch(kind):
        width, scale = int(sized[1]), int(sized[2])
        # DuckDB counts the zero of `0.25`.
        return width + (kind[0] == "#" and width == scale and not is_spark), scale
    if is_spark and kind == types.WHOLE and literal:
        return (len(literal), 0) if literal.isdigit() else None
    digits = _WHOLE_DIGITS.get(kind)
    return (digits + (is_spark and kind == "BIGINT"), 0) if digits else None


def _holding(sizes: Sequence[_Size]) -> _Size:
    scale = max(scale for _, scale in sizes)
    return max(width - scale for width, scale in sizes) + scale, scale


def _duckdb(op: str, sizes: Sequence[_Size], places: int) -> _Size | None:
    width, scale = _holding(sizes)
    if op in _SAME_SIZE:
        return width, scale
    if op in ("sum", "round", "ceil"):
        return (_MAX_DIGITS, scale) if op == "sum" else (width, min(scale, places))
    if op == "Mul":
        width, scale = (sum(digits) for digits in zip(*sizes, strict=True))
    elif op == "Add":
        width += 1
    else:
        return None
    # It keeps to 64 bits if its operands did, and fails on a value that does not fit.
    if max(sizes)[0] <= _FITS_64_BITS < width and scale < _FITS_64_BITS:
        width = _FITS_64_BITS
    return (min(width, _MAX_DIGITS), scale) if scale <= _MAX_DIGITS else None


def _spark(op: str, sizes: Sequence[_Size], places: int) -> _Size | None:
    (p1, s1), (p2, s2) = sizes[0], sizes[-1]
    width, scale = _holding(sizes)
    if op in _SAME_SIZE:
        return width, scale
    if op in ("sum", "avg", "round", "ceil"):
        kept = min(s1, places)
        width, scale = {
            "sum": (p1 + 10, s1),
            "avg": (p1 + 4, s1 + 4),
            "round": (p1 - s1 + 1 + kept, kept),
            "ceil": (p1 - s1 + bool(s1), 0),
        }[op]
        is_plain = len(sizes) == 1
        return (min(width, _MAX_DIGITS), min(scale, _MAX_DIGITS)) if is_plain else None
    if op == "Add":
        width += 1
    elif op == "Mul":
        width, scale = p1 + p2 + 1, s1 + s2
    elif op == "Div":
        scale = max(_SPARK_MIN_SCALE, s1 + p2 + 1)
        width = p1 - s1 + s2 + scale
    elif op == "Mod":
        width = min(p1 - s1, p2 - s2) + scale
    else:
        return None
    if width <= _MAX_DIGITS:
        return width, scale
    # The digits before the point are kept, at the cost of those after it.
    return _MAX_DIGITS, max(_MAX_DIGITS - (width - scale), min(scale, _SPARK_MIN_SCALE))
