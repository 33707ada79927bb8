"""How many bytes a value takes, by BigQuery's logical sizes. They stand in for other engines."""

import re

_TEXT = 24
_NESTED = 64
_BY_TYPE = (
    (r"array|struct|record|map|json|variant|geography", _NESTED),
    (r"bool", 1),
    (r"bignumeric|bigdecimal", 32),
    (r"numeric|decimal|interval", 16),
    (r"int|float|double|real|date|time", 8),
    (r"string|text|char|bytes|binary", _TEXT),
)
_UNTYPED = 12


def is_fixed(size: int) -> bool:
    """Whether a result of `width` is exact."""
    return size not in (_TEXT, _NESTED, _UNTYPED)


def width(data_type: str | None) -> int:
    """Exact for numbers and times; typical for text and nested values."""
    spelled = (data_type or "").lower()
    return next((size for pattern, size in _BY_TYPE if re.search(pattern, spelled)), _UNTYPED)
