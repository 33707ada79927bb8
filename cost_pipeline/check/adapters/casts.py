"""Which changes of a column's type a warehouse accepts without an explicit cast."""

from collections.abc import Callable
from dataclasses import dataclass

from cost_pipeline.manifest.project import Config
from cost_pipeline.sql import types

_KINDS = {
    **dict.fromkeys((*types.INTEGERS, "DECIMAL", "BIGDECIMAL", "DOUBLE", "FLOAT"), "number"),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), "time"),
    "TEXT": "text",
    "BOOLEAN": "boolean",
    "STRUCT": "struct",
    "ARRAY": "array",
    "MAP": "map",
}


@dataclass(frozen=True)
class Casts:
    allows: Callable[[str, str, Config], bool]
    """Given the type to convert from, the type to convert to, and the model's config."""
    is_strict: bool = False
    """Most changes are refused, so one that cannot be ruled out is worth a person's look."""


def kind_of(data_type: str) -> str | None:
    """`number` for BIGINT or DECIMAL(10,2), and so on. None for a type that we know no rules of."""
    return _KINDS.get(types.family(data_type))


def has_any_cast(source: str, target: str, _: Config) -> bool:
    """No cast leads between a number and a date, or between structs that share no field."""
    fields = [{name for name, _ in types.members(each) or ()} for each in (source, target)]
    if all(fields):
        return not fields[0].isdisjoint(fields[1])
    return {kind_of(source), kind_of(target)} != {"number", "time"}


LENIENT = Casts(lambda *_: True)
