"""Operands that a warehouse is sure to refuse. Snowflake, Databricks and Redshift cast them."""

from collections.abc import Sequence

from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Fault, Field, origins_of

_STRICT = ("duckdb", "bigquery", "postgres")
_KINDS = {
    **dict.fromkeys((*types.INTEGERS, "DECIMAL", "DOUBLE", "FLOAT", "BIGDECIMAL"), "number"),
    **dict.fromkeys((types.WHOLE, types.FRACTION), "number"),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), "time"),
    "TEXT": "text",
}
_ON_NUMBERS = frozenset({"Mul", "Div", "Mod", "Neg", "Abs", "Round", "Floor", "Ceil", "Sum"})
_ON_TEXT = frozenset({"Lower", "Upper", "Length", "Like", "ILike", "Trim", "Substring", "Replace"})
_ON_TIMES = frozenset(
    {"Year", "Quarter", "Month", "Day", "Hour", "Minute", "Extract", "DateTrunc", "TimestampTrunc"}
)
_ORDERINGS = frozenset({"GT", "GTE", "LT", "LTE", "Between"})
_EQUALITIES = frozenset({"EQ", "NEQ"})
_CHOICES = frozenset({"Coalesce", "Greatest", "Least", "Case", "If"})


def wrong_type(operands: Sequence[Field], borrowed: set[int]) -> Fault:
    origins = origins_of(operands)
    # A parent's type may come from a stale catalog; one that this SQL makes cannot.
    certain = not any(operand.plain or operand.value in borrowed for operand in operands)
    return Fault("wrong_type", ", ".join(sorted({key for _, key in origins})), origins, certain)


def is_scalar(kind: str) -> bool:
    return types.family(kind) in _KINDS


def has_no_cast(one: str, other: str) -> bool:
    fields = [{name for name, _ in types.members(kind) or ()} for kind in (one, other)]
    if all(fields):
        return fields[0].isdisjoint(fields[1])
    return {_KINDS.get(types.family(kind)) for kind in (one, other)} == {"number", "time"}


def keeps_values_apart(kind: str, cast_to: str) -> bool:
    """No two values of `kind` become one."""
    is_whole = kind in types.INTEGERS or kind == "BOOLEAN"
    is_widened = is_whole and (cast_to in types.INTEGERS or types.family(cast_to) == "DECIMAL")
    return (
        is_widened or (kind, cast_to) == ("DATE", "TIMESTAMP") or (is_whole and cast_to == "TEXT")
    )


def is_refused(op: str, detail: str, operands: Sequence[str], dialect: str) -> bool:
    if op == "In" and operands[-1].startswith("STRUCT<"):
        # A subquery with several columns.
        return is_scalar(operands[0])
    if dialect not in _STRICT or not operands:
        return False
    kinds = [_KINDS.get(types.family(operand)) for operand in operands]
    if op in _ON_NUMBERS:
        return kinds[0] == "time" or "text" in kinds
    if op in ("Add", "Sub", "Avg"):
        is_moment = not {"TIMESTAMP", "TIMESTAMPTZ"}.isdisjoint(operands)
        return "text" in kinds or (is_moment and "number" in kinds)
    if op in _ON_TEXT:
        return kinds[0] in ("number", "time")
    if op == "TimeToStr" and dialect == "duckdb":
        return kinds[0] == "text" and "time" not in kinds
    if op in _ON_TIMES:
        return "text" in kinds[:2] and "time" not in kinds
    if op == "Union":
        # DuckDB writes anything as text if one side is text.
        return len(set(kinds) - {None}) > 1 and not (dialect == "duckdb" and "text" in kinds)
    if op in _CHOICES:
        kinds = kinds[op == "If" or detail == "subject" :]
    elif op not in _ORDERINGS and (op not in _EQUALITIES or dialect == "duckdb"):
        return False
    elif dialect == "bigquery" and {"DATE", "TIMESTAMPTZ"} <= set(operands):
        return True
    return len(set(kinds) - {None}) > 1
