"""What a kind of saving hands back, and how a platform adds kinds of its own.

A kind is one function from the facts to offers. `ranking` turns offers into the report's savings,
and `proof` follows them on later bills.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from msgspec import Struct

from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.saving import Certainty


@dataclass(frozen=True, kw_only=True)
class ModelEdit:
    """What `fix` changes about one dbt model."""

    project: str
    name: str
    path: str
    fqn: tuple[str, ...]
    """The package, folders and name by which `dbt_project.yml` addresses it."""
    in_package: bool
    """Its file belongs to an installed package, and `dbt deps` would undo an edit to it."""
    config: Mapping[str, object] = field(default_factory=dict)
    new_rows: str | None = None
    """A condition that keeps only recent rows, for an incremental run."""
    kept_columns: tuple[str, ...] = ()
    """If given, the only columns that it is to select."""
    judged_sql: str | None = None
    """The text of its file, as the manifest has it."""

    @property
    def is_in_project_file(self) -> bool:
        return self.in_package or not self.path.endswith(".sql")


@dataclass(frozen=True, kw_only=True)
class Change:
    action: str
    """A sentence that leads up to `edit`."""
    edit: str
    """Lines to paste or run, with real ids and no placeholder."""
    terraform: str | None = None
    next_steps: tuple[str, ...] = ()
    """Sentences on what to do once the edit is in production."""
    models: tuple[ModelEdit, ...] = ()
    """The same edit as data, where `fix` can make it."""


@dataclass(frozen=True, kw_only=True)
class Offer:
    subject: str
    daily: float | None
    """How far the bill would fall each day; None if that is unknown."""
    title: str
    evidence: tuple[str, ...]
    change: Change
    trade_off: str
    certainty: Certainty = "estimated"
    project: str | None = None
    falls: Mapping[str, float] = field(default_factory=dict)
    """How far the ledger's cost of each workload would fall, if not just the subject's by `daily`.

    Moving a job off its all-purpose cluster is `{"cluster:c": 200, "job:j": -45}`.
    """
    low: float | None = None
    high: float | None = None
    variant: str = ""
    """Tells apart two offers of one kind on one subject."""
    kind: str | None = None
    """Replaces the name of the kind that found it."""
    details: Mapping[str, str] = field(default_factory=dict)
    """Kept with the record of the offer, for the kind's `is_made`."""


@dataclass(frozen=True)
class Missing:
    """The data cannot tell, and this table would."""

    table: str
    what: str
    """What was not looked for, as the subject of a sentence: "Oversized clusters"."""
    extent: str = ""
    """The part of the table that is lacking, if not all of it: "for 32 days"."""


class Offered(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The stored record of an offer. Amounts are per day, and fields are only ever added."""

    id: str
    kind: str
    subject: str
    project: str | None = None
    team: str | None = None
    platform: str | None = None
    title: str
    currency: str
    offered_on: date
    """The ledger's last day when it was first offered. Only a later fall can be ours."""
    predicted_on: date
    rated_since: date
    """The first of the days on which the prediction rests."""
    daily: float | None
    share: float = 0
    """The part of its workloads' cost that it was to save."""
    watched: dict[str, float] = {}
    """The workloads whose cost will show that it was made, each with its expected fall."""
    needs_history: bool = False
    """Their cost comes from query history, so a day without any says nothing about them."""
    details: dict[str, str] = {}
    dismissed: str | None = None
    """The reason that someone gave."""
    made_on: date | None = None
    cost_before: float = 0
    """What the watched workloads cost before it was made."""
    came_back_on: date | None = None
    saved_earlier: float = 0
    """All that it saved before it last came back."""


@dataclass(frozen=True)
class Kind:
    name: str
    find: Callable[[Facts], Iterable[Offer | Missing]]
    stops: bool = False
    """Its workloads end altogether, so no other saving is offered on them."""
    is_ceiling: bool = False
    """Its figure is all of some spend, with no one edit behind it. It is listed apart."""
    is_made: Callable[[Facts, Offered], bool | None] | None = None
    """Whether the configuration shows that it was made. If it gives None, the bill decides."""


class PlatformEdits(Protocol):
    """How the kinds that serve every platform word their edits on one of them."""

    reads_table: str
    """The source table that shows who reads what."""
    account: str
    """What the platform calls an account, such as "workspace"."""

    def quoted(self, relation: str) -> str: ...

    def stop(self, facts: Facts, workload: Workload) -> Change | None:
        """None for a workload that has no schedule to switch off."""
        ...

    def run_after_writes(
        self, facts: Facts, workload: Workload, inputs: Sequence[str]
    ) -> Change | None: ...

    def stop_sooner(self, resource: str, is_serverless: bool) -> tuple[int, Change] | None:
        """The fewest idle minutes after which this compute can stop, and how to set them."""
        ...


@dataclass(frozen=True, kw_only=True)
class PlatformSavings:
    edits: PlatformEdits
    kinds: tuple[Kind, ...] = ()
    replay: Callable[[Facts], Mapping[tuple[str, int], float]] | None = None
    """For compute with billing rules of its own: the bill's fall by resource and cut.

    It reads the view `cut_statements`, which is `fct_statement_costs` with a column `cut`. What it
    leaves out falls by its cost, less the prepaid part.
    """
