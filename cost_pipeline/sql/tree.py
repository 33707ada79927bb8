"""A compact query tree: what is left of SQL once comments, layout and letter case are gone.

Two statements that differ only in those have equal trees. The trees are a fraction of the size
of sqlglot's, and cheap to send between processes.
"""

from __future__ import annotations

from msgspec import Struct


class _Part(Struct, frozen=True, tag=True, tag_field="part", array_like=True, gc=False):
    pass


class Ref(_Part, frozen=True):
    """A dotted name in lower case: a column, perhaps with its table before and fields after."""

    path: tuple[str, ...]


class Constant(_Part, frozen=True):
    text: str
    type: str


class Call(_Part, frozen=True):
    """Any operator or function. `detail` holds what is neither its name nor an operand."""

    op: str
    args: tuple[Expr, ...] = ()
    detail: str = ""
    aggregates: bool = False


class Cast(_Part, frozen=True):
    operand: Expr
    type: str
    safe: bool = False


class Record(_Part, frozen=True):
    """A struct constructor."""

    names: tuple[str, ...]
    values: tuple[Expr, ...]


class Member(_Part, frozen=True):
    operand: Expr
    name: str


class Nested(_Part, frozen=True):
    """A subquery used as a value."""

    query: Query


class Item(_Part, frozen=True):
    """One output column. `name` is empty where the warehouse makes one up."""

    value: Expr
    name: str
    aliased: bool = False


class Star(_Part, frozen=True):
    of: Expr | None = None
    exclude: tuple[str, ...] = ()
    replace: tuple[Item, ...] = ()
    rename: tuple[Item, ...] = ()
    pattern: str | None = None
    """Set when columns are picked by more than a list of names."""
    regex: str | None = None
    """What a column's name must hold, if that is all there is to `pattern`."""


class Table(_Part, frozen=True):
    path: tuple[str, ...]


class Pivot(_Part, frozen=True):
    unpivot: bool
    values: tuple[Expr, ...]
    columns: tuple[str, ...]
    """The columns that it adds; empty if they depend on the data."""


class Source(_Part, frozen=True):
    """One entry of FROM, and how it joins those before it."""

    origin: Table | Select | SetOperation | Call
    alias: str = ""
    columns: tuple[str, ...] = ()
    join: str = ""
    on: Expr | None = None
    using: tuple[str, ...] = ()
    natural: bool = False
    pivots: tuple[Pivot, ...] = ()
    modifiers: tuple[Expr, ...] = ()
    """Sampling, time travel and the like."""
    position_column: str = ""


class Cte(_Part, frozen=True):
    name: str
    query: Query
    columns: tuple[str, ...] = ()
    recursive: bool = False


class Select(_Part, frozen=True):
    items: tuple[Item | Star, ...]
    sources: tuple[Source, ...] = ()
    ctes: tuple[Cte, ...] = ()
    where: Expr | None = None
    group: tuple[Expr, ...] = ()
    group_all: bool = False
    late_filters: tuple[Expr, ...] = ()
    """HAVING, QUALIFY and DISTINCT ON: they see the select list's aliases."""
    distinct: bool = False
    order: tuple[Expr, ...] = ()
    limit: tuple[Expr, ...] = ()
    as_struct: bool = False


class SetOperation(_Part, frozen=True):
    op: str
    branches: tuple[Query, ...]
    distinct: bool = False
    by_name: bool = False
    padded: bool = False
    ctes: tuple[Cte, ...] = ()


Expr = Ref | Constant | Call | Cast | Record | Member | Nested
Query = Select | SetOperation


def conjuncts(condition: Expr | None) -> tuple[Expr, ...]:
    if isinstance(condition, Call) and condition.op == "And":
        return condition.args
    return () if condition is None else (condition,)
