"""What the check asks of a warehouse that can price a query without running it."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Protocol

Accuracy = Literal["precise", "upper_bound", "lower_bound", "unknown"]
FailureReason = Literal[
    "not_found", "invalid", "denied", "unauthenticated", "rate_limited", "unavailable"
]


@dataclass(frozen=True)
class Field:
    """A column of a query's result."""

    name: str
    data_type: str
    mode: str = "NULLABLE"
    fields: tuple["Field", ...] = ()


@dataclass(frozen=True)
class Rate:
    usd_per_tib: Decimal | None
    """None on reserved slots, and in a region whose price is not known."""
    source: str
    """Such as "$6.25 a TiB, the list price in US". With no price, why not and what to do."""
    is_reserved: bool = False


@dataclass(frozen=True)
class Scan:
    """What a query would read. `bytes` is None when row-level security hides the figure."""

    bytes: int | None
    tables: int
    accuracy: Accuracy = "precise"
    fields: tuple[Field, ...] = ()
    rate: Rate = Rate(None, "no price")
    """The price in the location where the query would run."""


@dataclass(frozen=True)
class ScanFailure:
    reason: FailureReason
    name: str | None = None
    """The table, dataset or column that the warehouse did not know. Never its raw message."""


class Estimator(Protocol):
    @property
    def dialect(self) -> str: ...

    def dry_run(self, sql: str) -> Scan | ScanFailure:
        """Retries what is worth retrying and never raises. Called from many threads."""
        ...
