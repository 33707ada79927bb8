"""The usage file: how often production recently built each node, what a build cost, and who read
each relation from outside dbt. It is a stored format, so fields are only ever added."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from cost_pipeline.manifest.project import Relation

USAGE_FORMAT = 1
DAYS_A_MONTH = 30
_Count = Annotated[int, Meta(ge=1, le=10**7)]
_MOST_DOLLARS = 10**7


class NodeUsage(Struct, frozen=True, omit_defaults=True):
    """One node's successful production builds."""

    builds: _Count
    days: _Count
    """The days over which they were counted; fewer than the window for a new node."""
    cost: Decimal | None = None
    """Dollars for a typical build; None if the ledger could not price it."""
    bytes_billed: int | None = None
    """For a typical build."""
    prepaid: bool = False
    """The cost is a share of a baseline, commitment or warehouse that is paid for anyway."""
    by_time: bool = False
    """The cost follows compute time, not bytes. That holds for all that is prepaid, too."""

    def __post_init__(self) -> None:
        if self.cost is not None and not (
            self.cost.is_finite() and 0 <= self.cost <= _MOST_DOLLARS
        ):
            raise ValueError(f"a build must cost from 0 to {_MOST_DOLLARS:,} dollars")

    @property
    def runs_per_month(self) -> Decimal:
        return Decimal(self.builds * DAYS_A_MONTH) / self.days


class Reader(Struct, frozen=True, omit_defaults=True):
    """Something outside dbt that read a relation."""

    name: str
    """A tool such as `looker`, or a kind of reader. Never an e-mail address."""
    queries: int
    last_read: date
    columns: tuple[str, ...] | None = None
    """In lower case. None where the platform shows tables only."""


class Usage(Struct, frozen=True, kw_only=True):
    format: int = USAGE_FORMAT
    first_day: date
    last_day: date
    projects: dict[str, dict[str, NodeUsage]] = {}
    """By dbt project, then unique id. The project is "" where the ledger could not tell."""
    reads: dict[str, tuple[Reader, ...]] = {}
    """By `database.schema.identifier` in lower case. An absent relation may still be read."""

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1

    def node(self, project: str, unique_id: str) -> NodeUsage | None:
        own = self.projects.get(project, {})
        return own.get(unique_id) or self.projects.get("", {}).get(unique_id)

    def readers(self, relation: Relation) -> tuple[Reader, ...]:
        return self.reads.get(str(relation.folded()), ())
