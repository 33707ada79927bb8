"""How a source table is described: its columns, its key and the days that a row affects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

ABSENT = "absent_columns"
"""Stored with each row: the columns with a `gives` that its input lacked, joined by commas."""


class Kind(Enum):
    """What a column holds, which decides how it is read and stored."""

    TEXT = auto()
    REGION = auto()
    NUMERIC_ID = auto()
    """Digits that must stay text, and that spreadsheets and data frames take for a number."""
    INTEGER = auto()
    DECIMAL = auto()
    BOOLEAN = auto()
    TIMESTAMP = auto()
    MINUTE = auto()
    """A time in a key, kept to the minute: exports differ in how much of the rest they keep."""
    DATE = auto()
    TEXT_LIST = auto()
    TAGS = auto()
    """A map of strings, or BigQuery's array of keys and values."""
    CREDITS = auto()
    """BigQuery's array of credits, or their sum."""
    RELATION = auto()
    RELATIONS = auto()
    COMMENT = auto()
    """dbt's query comment. Read from the column's path, it is cut out of the query's text."""


_STORED_AS = {
    Kind.INTEGER: "bigint",
    Kind.DECIMAL: "decimal(38, 12)",
    Kind.CREDITS: "decimal(38, 12)",
    Kind.BOOLEAN: "boolean",
    Kind.TIMESTAMP: "timestamp",
    Kind.MINUTE: "timestamp",
    Kind.DATE: "date",
    Kind.TEXT_LIST: "varchar[]",
    Kind.RELATIONS: "varchar[]",
    Kind.TAGS: "map(varchar, varchar)",
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = Kind.TEXT
    nested: str | None = None
    """The service's own name for it, where that is not `name`."""
    required: bool = False
    """An input without this column is refused."""
    filled: bool = False
    """An input with an empty value in this column is refused."""
    shows: str | None = None
    """The service has no such column: it is true if the input has the column named here."""
    gives: str | None = None
    """What is unknown without this optional column, such as "teams". Days that were loaded without
    it are reported."""
    derive: Callable[[str], str] | None = None
    """Gives DuckDB's SQL for the column from that of the text at its path, which is not stored."""

    @property
    def path(self) -> str:
        return self.nested or self.name

    @property
    def is_nested(self) -> bool:
        return self.kind in (Kind.TAGS, Kind.CREDITS, Kind.RELATION, Kind.RELATIONS)

    @property
    def sql_type(self) -> str:
        return _STORED_AS.get(self.kind, "varchar")


def needed(name: str, kind: Kind = Kind.TEXT, nested: str | None = None) -> Column:
    return Column(name, kind, nested, required=True)


def filled(name: str, kind: Kind = Kind.TEXT, nested: str | None = None) -> Column:
    return Column(name, kind, nested, required=True, filled=True)


@dataclass(frozen=True)
class Arrival:
    """How a table that is too large to read whole is pulled a few days at a time."""

    column: str
    """When a row reached the table. A correction arrives long after the day that it is about."""
    overlap_days: int
    """How far back to read again: no service says when a day is complete."""


@dataclass(frozen=True)
class Charges:
    """The columns by which two exports of a bill are compared. See `overlaps.py`."""

    item: tuple[str, ...]
    """What is charged for. Exports of different items never overlap."""
    label: str
    """The item's name in a message."""
    used_at: str
    exported_at: str
    amount: str
    invoice: str


@dataclass(frozen=True)
class SourceTable:
    name: str
    platform: str
    title: str
    """What the service calls it."""
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    marks: tuple[str, ...]
    """The columns by which a file is recognized as this table."""
    marks_of_others: tuple[str, ...] = ()
    """Columns that only a similar table has, one that the ledger does not read."""
    charges: Charges | None = None
    """For a bill whose rows have no key. `key` then lists the columns that make rows equal."""
    impossible: tuple[tuple[str, str], ...] = ()
    """Pairs of SQL that no true row fits, and what must have happened to an export with one."""
    newest: str | None = None
    """Of two rows with one key, the one where this SQL is greater wins."""
    anchor: str | None = None
    """A time that is the same in all rows of one key. It narrows the search for duplicates."""
    days: tuple[str, str] | None = None
    """SQL for the first and last UTC time or date that a row is about."""
    lasts: bool = False
    """A row sets a state, such as a price, that holds on later days too."""
    arrival: Arrival | None = None
    """None for a small table, which each pull reads whole."""
    is_optional: bool = False
    """It needs a grant of its own. Until it has been pulled once, a refusal is not a failure."""

    @property
    def repeats(self) -> bool:
        """Equal rows in one file or pull all count."""
        return self.charges is not None

    @property
    def stored_columns(self) -> dict[str, str]:
        """The SQL type of each column of `raw.NAME`: the source's own, then the loader's."""
        own = {column.name: column.sql_type for column in self.columns}
        occurrence = {"occurrence": "bigint"} if self.repeats else {}
        return own | occurrence | {"load_id": "integer", ABSENT: "varchar"}

    @property
    def ddl(self) -> str:
        columns = ", ".join(f"{name} {kind}" for name, kind in self.stored_columns.items())
        return f"create table raw.{self.name} ({columns});"


Tables = Mapping[str, SourceTable]
"""By name."""


def by_name(*tables: SourceTable) -> Tables:
    return {table.name: table for table in tables}
