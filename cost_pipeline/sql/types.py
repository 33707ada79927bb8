"""Types, as strings: `BIGINT`, `DECIMAL(10,2)`, `ARRAY<STRUCT<id:INT,tags:MAP<TEXT,TEXT>>>`.

A variable that holds one is usually called `kind`. There are two special forms:

- An unknown type is `?` and a hash of the expression that made it. So we can tell that
  `my_udf(x)` has the same type on base and head without knowing which type that is.
- A literal's type starts with `#`, because a warehouse fits a literal to its context:
  `'2024-01-01'` is text on its own, but a date when it is compared with a date.
"""

import functools
import re
from collections.abc import Iterable

INTEGERS = ("TINYINT", "SMALLINT", "INT", "BIGINT", "INT128")
NULL, WHOLE, FRACTION, STRING = "#null", "#whole", "#fraction", "#string"
MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")
KEYWORD = "?keyword"
"""The type given to a word that is not a value, such as `month` in `date_trunc(day, month)`."""

_GROUPS = {
    **dict.fromkeys((*INTEGERS, "DECIMAL", "BIGDECIMAL", "FLOAT", "DOUBLE"), "number"),
    **dict.fromkeys((WHOLE, FRACTION), "number"),
    **dict.fromkeys(("DATE", "TIMESTAMP"), "date"),
    "TIMESTAMPTZ": "instant",
}
_LONGEST_NAME = 100_000
_SCALAR_GROUPS = ("number", "text", "boolean", "date", "instant", "time", "binary", "interval")


def unknown(*how_it_was_made: object) -> str:
    return f"?{hash(how_it_was_made) & 0xFFFFFFFFFFFF:x}"


def is_known(kind: str) -> bool:
    return "?" not in kind


@functools.cache
def family(kind: str) -> str:
    """The type without its size or its fields: `DECIMAL`, `ARRAY`."""
    return re.split(r"[(<]", kind, maxsplit=1)[0]


def group(kind: str) -> str:
    """Types of one group can always stand in for each other: `number`, `text`, `array`."""
    name = family(kind)
    return _GROUPS.get(name) or name.lower()


def is_scalar(kind: str) -> bool:
    """It is sure to have no fields."""
    return group(kind) in _SCALAR_GROUPS


def for_mixing(kind: str) -> str:
    """As much of a type as decides what it can be compared with."""
    return "number" if group(kind) == "number" else kind


def of_number(text: str) -> str:
    """The type of a number as it is written."""
    if text.isdigit():
        size = int(text).bit_length() if len(text) < 20 else 64
        # With a minus before it, 2**31 is still an INT.
        is_big = size < 64 and text != str(2**31)
        return WHOLE if size < 32 else "BIGINT" if is_big else unknown(text)
    if "e" in text.lower():
        return "DOUBLE"
    whole, _, places = text.partition(".")
    return f"{FRACTION}({len(whole.lstrip('0')) + len(places) or 1},{len(places)})"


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


def struct(fields: Iterable[tuple[str, str]]) -> str:
    """The type of a struct with these names and types."""
    kind = f"STRUCT<{','.join(f'{name}:{inner}' for name, inner in fields)}>"
    # Structs of structs can double in size with each step of a query.
    return kind if len(kind) < _LONGEST_NAME else unknown(kind)


def element(kind: str) -> str:
    return kind[6:-1] if kind.startswith("ARRAY<") else unknown("element", kind)


@functools.cache
def parameters(kind: str) -> tuple[str, ...]:
    """What is between the angle brackets: `MAP<TEXT,INT>` gives `TEXT` and `INT`."""
    found, depth, start = [], 0, len(family(kind)) + 1
    for position, character in enumerate(kind[start:] if kind.endswith(">") else "", start):
        depth += (character in "<(") - (character in ">)")
        if depth < 0 or (character == "," and not depth):
            found.append(kind[start:position])
            start = position + 1
    return tuple(found)


@functools.cache
def members(kind: str) -> tuple[tuple[str, str], ...] | None:
    """The names and types in a struct, or in the structs of an array."""
    kind = element(kind) if kind.startswith("ARRAY<") else kind
    if not kind.startswith("STRUCT<"):
        return None
    fields = (field.partition(":") for field in parameters(kind))
    return tuple((name, inner or unknown(name)) for name, _, inner in fields)


@functools.cache
def families_in(kind: str) -> frozenset[str]:
    """Its own family, and those of its elements and fields at any depth."""
    inner = [field for _, field in members(kind) or ()] if family(kind) == "STRUCT" else None
    return frozenset([family(kind)]).union(*map(families_in, inner or parameters(kind)))


def extends(old: str, new: str) -> bool:
    """`new` is the struct `old` with nothing but fields added, at any depth."""
    before, after = members(old), dict(members(new) or ())
    if before is None or family(old) != family(new):
        return same_type(old, new) is not False
    return all(name in after and extends(kind, after[name]) for name, kind in before)
