"""The digits of a DECIMAL result in DuckDB, the one warehouse whose contracts compare them."""

import re
from collections.abc import Sequence

_WHOLE_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19, "#whole": 10}
_SIZED = re.compile(r"(?:DECIMAL|#fraction)\((\d+),(\d+)\)")
_FITS_64_BITS, _MAX_DIGITS = 18, 38


def duckdb_decimal(op: str, kinds: Sequence[str]) -> str | None:
    """`op` is `Add`, `Sub`, `Mul`, or empty for the type that holds all of `kinds`."""
    sizes = []
    for kind in kinds:
        if sized := _SIZED.fullmatch(kind):
            sizes.append((int(sized[1]), int(sized[2])))
        elif kind in _WHOLE_DIGITS:
            sizes.append((_WHOLE_DIGITS[kind], 0))
        else:
            return None
    widest = max(width for width, _ in sizes)
    if op == "Mul":
        width, scale = (sum(digits) for digits in zip(*sizes, strict=True))
    else:
        scale = max(scale for _, scale in sizes)
        width = max(width - scale for width, scale in sizes) + scale + bool(op)
    if op and widest <= _FITS_64_BITS < width and scale < _FITS_64_BITS:
        width = _FITS_64_BITS
    if op and scale <= _MAX_DIGITS:
        width = min(width, _MAX_DIGITS)
    return f"DECIMAL({width},{scale})" if width <= _MAX_DIGITS else None
