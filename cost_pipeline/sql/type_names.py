"""One spelling per type, so that synonyms compare equal."""

import contextlib
import functools
from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError

from cost_pipeline.sql.types import INTEGERS, unknown

_TEXTS = frozenset({"VARCHAR", "CHAR", "NVARCHAR", "NCHAR", "BPCHAR", "TEXT"})
_ALIASES = {"TIMESTAMPNTZ": "TIMESTAMP", "DATETIME": "TIMESTAMP", "VARBINARY": "BINARY"}
_DIALECT_ALIASES = {
    "bigquery": {**dict.fromkeys(INTEGERS, "BIGINT"), "FLOAT": "DOUBLE"},
    "snowflake": {**dict.fromkeys(INTEGERS, "DECIMAL(38,0)"), "FLOAT": "DOUBLE"},
}
_BARE_DECIMALS = {"databricks": "DECIMAL(10,0)", "redshift": "DECIMAL(18,0)"}


@functools.cache
def read_type(text: str | None, dialect: str) -> str:
    """The name of a type as a catalog, a contract or a config spells it."""
    try:
        return name_type(exp.DataType.build(text or "", dialect=dialect, udt=True), dialect)
    except (SqlglotError, ValueError, IndexError):
        return unknown(text)


def spell_type(kind: str, dialect: str) -> str | None:
    """A type as the dialect's SQL spells it. None unless it reads back the same."""
    with contextlib.suppress(SqlglotError, ValueError):
        text = exp.DataType.build(kind).sql(dialect)
        return text if read_type(text, dialect) == kind else None
    return None


def name_type(kind: exp.DataType, dialect: str) -> str:
    name = getattr(kind.this, "name", "")
    inner = kind.expressions
    if name == "STRUCT" and inner and all(isinstance(f, exp.ColumnDef) and f.kind for f in inner):
        fields = (f"{field.name.lower()}:{name_type(field.kind, dialect)}" for field in inner)
        return f"STRUCT<{','.join(fields)}>"
    if name == "ARRAY" and inner and isinstance(inner[0], exp.DataType):
        return f"ARRAY<{name_type(inner[0], dialect)}>"
    if name == "DECIMAL" and dialect != "bigquery":
        digits = [parameter.name for parameter in inner]
        sized = f"DECIMAL({','.join([*digits, '0'][:2])})"
        return sized if digits else _BARE_DECIMALS.get(dialect, name)
    if name in ("USERDEFINED", "UNKNOWN", "STRUCT", "MAP", "ENUM", ""):
        return unknown(kind.sql().upper())
    name = "TEXT" if name in _TEXTS else _ALIASES.get(name, name)
    return _DIALECT_ALIASES.get(dialect, {}).get(name, name)


@dataclass(frozen=True, slots=True)
class Described:
    data_type: str
    repeated: bool = False
    members: tuple[tuple[str, "Described"], ...] = ()


def describe_type(spelled: str, dialect: str) -> Described:
    """A type as DuckDB or Databricks spells it, down to its nested fields."""
    if not any(bracket in spelled for bracket in "<[") and not spelled.upper().startswith("STRUCT"):
        return Described(spelled.upper())
    try:
        return _described(exp.DataType.build(spelled, dialect), dialect)
    except SqlglotError:
        return Described(spelled)


def _described(kind: exp.DataType, dialect: str) -> Described:
    if kind.is_type("array") and not kind.expressions[0].is_type("array"):
        return replace(_described(kind.expressions[0], dialect), repeated=True)
    if kind.is_type("struct"):
        members = ((m.name, _described(m.args["kind"], dialect)) for m in kind.expressions)
        return Described("STRUCT", members=tuple(members))
    return Described(kind.sql(dialect))
