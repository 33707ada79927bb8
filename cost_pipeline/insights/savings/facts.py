"""What a kind of saving can ask of the ledger. Amounts are per day, in the bill's currency."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct

from cost_pipeline.check.adapters import adapter_for
from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.insights.nodes import Lineage, NodeKey
from cost_pipeline.insights.periods import Period
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.dialects import dialect_for

if TYPE_CHECKING:
    from cost_pipeline.insights.savings.offer import Offered, PlatformEdits

PATH = "path:"
"""Begins the name of a file or folder that is read or written like a table."""


class Workload(Struct, frozen=True, gc=False, cache_hash=True):
    """A spender that still runs, at today's rate. For a dbt node, only production counts."""

    subject: str
    project: str | None
    """The dbt project, for a node."""
    platform: str
    name: str
    team: str | None
    client: str | None
    resource: str | None
    basis: str
    """That of most of its cost."""
    since: date
    """The rates are means from this day on: see `rates.recent_weeks`."""
    days: int
    """How many days that is."""
    cost: float
    cash: float
    """The part of `cost` that no baseline or commitment bills anyway."""
    direct: float
    """The part of `cost` that is billed to it directly, as a job's cluster is, not by statement."""
    runs: float

    @property
    def key(self) -> NodeKey:
        return NodeKey(self.project, self.subject)


@dataclass(frozen=True)
class Repeats:
    """The runs of a workload that began with no write to any input since the run before.

    A statement outside dbt counts only if it is known to ask the same thing and to read no clock.
    """

    runs: float
    repeated: float
    share: float
    """Their part of the workload's cost."""
    inputs: tuple[str, ...]
    views: tuple[NodeKey, ...]
    """The dbt views through which work outside dbt reads them."""
    appends: bool
    """Its statements add rows, so that a second run does not leave what the first did."""


@dataclass(frozen=True)
class Cut:
    """Work that a replay of the bill leaves out."""

    workloads: tuple[Workload, ...]
    only_repeats: bool = False


@dataclass(frozen=True)
class Fall:
    daily: float
    """How far the bill falls without a cut."""
    attributed: float
    """The cut's own share of the bill. On shared compute, `daily` can be far less or far more."""
    by_workload: Mapping[str, float]
    """The same by workload, with any idle time that goes too under its warehouse."""

    @property
    def is_shared(self) -> bool:
        return abs(self.daily - self.attributed) > self.attributed / 100

    @property
    def is_real(self) -> bool:
        """False where others keep the compute up anyway. So small a fall is the replay's error."""
        return self.daily > self.attributed / 5


@dataclass(frozen=True)
class Storage:
    daily: float | None
    workload: str | None
    """The dataset that the bill charges."""


@dataclass(frozen=True)
class ReadCoverage:
    """Where and when a platform's reads are on record."""

    period: Period
    days: int
    accounts: tuple[str, ...]
    databases: frozenset[str]
    unseen: tuple[str, ...]
    """Accounts that are billed for queries, none of which are on record."""


@dataclass(frozen=True)
class StaleRelation:
    """A table that a node built in production, and that none does now."""

    relation: str
    platform: str
    key: NodeKey
    last_built: date
    is_still_read: bool


@dataclass(frozen=True)
class IdleCompute:
    """Compute that is billed until it has been idle for its whole auto-stop time."""

    platform: str
    resource: str
    workload: Workload
    """Its idle time."""
    bill: float
    auto_stop_minutes: float | None
    is_serverless: bool


@dataclass(frozen=True)
class SideSpend:
    kind: Literal["failed", "ci", "dev"]
    cost: float
    largest: tuple[str, ...]
    """The names of the dearest workloads."""


@dataclass(frozen=True)
class Definition:
    """A node as its project's newest manifest has it."""

    node: Node
    adapter: str
    traits: frozenset[str]
    """What its Jinja depends on, through its macros too: see `manifest.jinja`."""

    @property
    def dialect(self) -> str:
        return dialect_for(self.adapter)

    @property
    def behaviour(self) -> Adapter:
        return adapter_for(self.adapter, self.dialect)


class Facts(Protocol):
    window: Period
    """The days that give the rates. Their bills are whole."""
    last_day: date
    """The ledger's, which may be later."""
    currency: str
    lineage: Lineage

    @property
    def workloads(self) -> Sequence[Workload]: ...

    def workload(self, subject: str, project: str | None = None) -> Workload | None:
        """None if it has ended, costs next to nothing, or ran on only a day or two."""
        ...

    def age(self, subject: str) -> int:
        """The days since it first ran in production, looking back a quarter; 0 if it never did.

        It is known for the nodes of `lineage`, and for `workloads`.
        """
        ...

    def days(self, platform: str) -> Sequence[date]:
        """The platform's latest whole days, in whole weeks where there are that many."""
        ...

    def during(self, platform: str) -> str:
        """A SQL condition on `day` that keeps those."""
        ...

    def query(self, sql: str) -> list[Any]:
        """Rows of any mart, as tuples."""
        ...

    def money(self, daily: float) -> str:
        """Such as "$12.00 a month"."""
        ...

    def edits(self, platform: str) -> "PlatformEdits | None": ...

    def reads(self, subject: str) -> Collection[str]: ...

    def writes(self, subject: str) -> Collection[str]: ...

    def readers(self, relation: str) -> Collection[str | None]:
        """None stands for a reader that is no known workload."""
        ...

    def writers(self, relation: str) -> Collection[str | None]: ...

    def coverage(self, platform: str) -> ReadCoverage | None: ...

    def storage(self, relation: str) -> Storage | None: ...

    def definition(self, key: NodeKey) -> Definition | None: ...

    def is_changed_in_place(self, relation: str) -> bool:
        """Something wrote it that is not known to have only added rows."""
        ...

    def costs_as_table(self, view: NodeKey, least: float) -> Mapping[str, float]:
        """By subject, what one build of a view and of each child cost when it was last a table.

        Those are the days on which its own build cost at least `least`. Empty if there are few.
        """
        ...

    def builds(self, key: NodeKey) -> float:
        """How often production builds a node, even one that costs nothing."""
        ...

    def growth(self, workloads: Sequence[Workload]) -> Mapping[str, float]:
        """By subject, the share by which a run's bytes grow a day, where the trend is clear."""
        ...

    def stale_relations(self) -> Sequence[StaleRelation]: ...

    def idle_compute(self) -> Sequence[IdleCompute]: ...

    def idle_past(self, compute: IdleCompute, minutes: int) -> float:
        """What it costs to idle for longer than this."""
        ...

    def side_spend(self) -> Sequence[SideSpend]: ...

    def daily_load_time(self, relations: Collection[str]) -> time | None:
        """For inputs of `repeats` that are loaded once every day: a time, in UTC, soon after."""
        ...

    def repeats(self, workload: Workload) -> Repeats | None:
        """None if it has few such runs, or an input that may change without the ledger seeing."""
        ...

    def replay(self, cuts: Sequence[Cut]) -> list[Fall]:
        """What leaving out each cut alone would save. No workload may be in two of them."""
        ...

    def daily_costs(self, records: Sequence["Offered"]) -> list[dict[date, float]]:
        """For each record, what its watched workloads cost on each day whose cost is known."""
        ...
