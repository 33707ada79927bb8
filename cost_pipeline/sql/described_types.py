"""Read a type as DuckDB or Databricks spells it, down to its nested fields."""

from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError


class Described(NamedTuple):
    data_type: str
    repeated: bool = False
    members: tuple[tuple[str, "Described"], ...] = ()


def read_type(spelled: str, dialect: str) -> Described:
    if not any(bracket in spelled for bracket in "<[") and not spelled.upper().startswith("STRUCT"):
        return Described(spelled.upper())
    try:
        return _described(exp.DataType.build(spelled, dialect), dialect)
    except SqlglotError:
        return Described(spelled)


def _described(kind: exp.DataType, dialect: str) -> Described:
    if kind.is_type("array") and not kind.expressions[0].is_type("array"):
        return _described(kind.expressions[0], dialect)._replace(repeated=True)
    if kind.is_type("struct"):
        members = ((m.name, _described(m.args["kind"], dialect)) for m in kind.expressions)
        return Described("STRUCT", members=tuple(members))
    return Described(kind.sql(dialect))
