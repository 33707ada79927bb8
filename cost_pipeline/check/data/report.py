"""The `schemas` and `data` parts of a diff's result. Null is unknown, or absent on that side."""

from decimal import Decimal

from msgspec import Struct


class FieldChange(Struct, frozen=True):
    path: str
    """A column, or a nested field such as `address.city`."""
    base: str | None
    head: str | None
    """The type, with its mode if that is not NULLABLE."""


class SchemaDiff(Struct, frozen=True, kw_only=True):
    node: str
    name: str
    changes: tuple[FieldChange, ...]


class ColumnProfile(Struct, frozen=True, kw_only=True):
    nulls: int
    null_rate: float | None
    distinct: int
    sum: Decimal | None = None


class Profile(Struct, frozen=True, kw_only=True):
    rows: int | None = None
    columns: dict[str, ColumnProfile] = {}


class RowChanges(Struct, frozen=True, kw_only=True):
    key: tuple[str, ...]
    added: int
    removed: int
    changed: int
    changed_by_column: dict[str, int]
    repeated_keys: int
    """Keys with several rows on a side. Their rows cannot be matched, so are not in `changed`."""


class ValueCount(Struct, frozen=True):
    value: str | None
    base: int
    head: int


class ValueCounts(Struct, frozen=True, kw_only=True):
    column: str
    values: tuple[ValueCount, ...]
    """Those whose counts moved most."""
    left_out: int


class DataDiff(Struct, frozen=True, kw_only=True):
    node: str
    name: str
    base: Profile = Profile()
    head: Profile = Profile()
    row_changes: RowChanges | None = None
    value_counts: tuple[ValueCounts, ...] = ()
    problems: tuple[str, ...] = ()
    """Why some or all of the figures are missing."""
