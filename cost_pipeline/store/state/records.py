"""What the state file keeps. Each is stored as JSON, so fields are only ever added."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from cost_pipeline.check.cost.report import CostReport
from cost_pipeline.check.report import ChangeKind

ItemKind = Literal["at_risk", "full_refresh", "orphaned", "source_column"]
Outcome = Literal["safe", "review", "blocked", "error", "waiting"]


@dataclass(frozen=True)
class Place:
    """Where a dbt project lives."""

    repository: str
    folder: str

    def __str__(self) -> str:
        return self.repository if self.folder == "." else f"{self.repository}:{self.folder}"


class MergedPull(Struct, frozen=True, kw_only=True):
    number: int | None = None
    title: str
    description: str = ""
    url: str | None = None
    head: str | None = None


class Merge(Struct, frozen=True, kw_only=True):
    """A commit that has a baseline, and how it differs from the baseline before it."""

    project: str
    commit: str
    merged_at: datetime
    stored_at: datetime
    repository: str = ""
    folder: str = "."
    branch: str = ""
    is_production: bool = True
    is_aside: bool = False
    """Stored long afterwards for a pull request that forked there, so it is no part of any diff."""
    message: str = ""
    pull: MergedPull | None = None
    previous: str | None = None
    changed: dict[str, ChangeKind] = {}
    reads: tuple[str, ...] = ()
    """The parents of the changed nodes."""
    earlier_commits: tuple[str, ...] = ()
    """Commits since `previous` that have no baseline, so that their changes are here too."""
    predicted: CostReport | None = None
    """The pull request's last check; if it had none, the same estimate made after the merge."""

    @property
    def place(self) -> Place:
        return Place(self.repository, self.folder)

    @property
    def title(self) -> str:
        return self.pull.title if self.pull else self.message.partition("\n")[0]


class PendingMerge(Struct, frozen=True, array_like=True):
    """A commit that is owed a baseline."""

    branch: str
    commit: str
    seen_at: datetime
    is_aside: bool = False


class OpenItem(Struct, frozen=True, kw_only=True):
    """Something that a merge left for a person to do."""

    id: str
    project: str
    kind: ItemKind
    node: str
    cause: str
    columns: tuple[str, ...] = ()
    relation: str | None = None
    """For `orphaned`: the relation that dbt no longer builds."""
    definition: str | None = None
    """For `at_risk`: a hash of the node's definition when the item opened."""
    message: str
    fix: str
    reach: int = 0
    owner: str | None = None
    commit: str
    previous: str
    """The baseline from before the merge."""
    pull: MergedPull | None = None
    opened_at: datetime
    closed_at: datetime | None = None
    issue_url: str | None = None


class CheckRecord(Struct, frozen=True, kw_only=True):
    """The latest result for one project of a pull request."""

    repository: str
    folder: str
    number: int
    title: str
    url: str | None = None
    branch: str
    head_branch: str = ""
    head: str
    inputs: str
    """A hash of the head, the base branch, the policy and the acknowledgements."""
    outcome: Outcome
    message: str
    checked_at: datetime
    """When the check began."""
    is_published: bool = False
    memory: str = ""
    """What the comment is to remember."""
    notes: tuple[str, ...] = ()
    """What the comment says besides the report."""
    out_of_date: bool = False
    is_unexamined: bool = False
    """The check could not look at an edited node at all, and nobody has acknowledged that."""
    artifact: str | None = None
    """The head's newest artifact when the check began, usable or not."""
    baseline: str | None = None
    missing_baselines: tuple[str, ...] = ()
    """If the check had no baseline: the commits of which any one's would do."""
    waits_until: datetime | None = None
    reaches: frozenset[str] = frozenset()
    """The changed nodes and everything downstream."""
    reads: frozenset[str] = frozenset()
    """The parents of the changed nodes."""

    @property
    def is_overdue(self) -> bool:
        return self.waits_until is None or self.waits_until <= datetime.now(UTC)

    def is_overtaken_by(self, merge: Merge) -> bool:
        """The merge changed a node that this result depends on, or gave one a new reader."""
        touched = (*merge.changed, *merge.reads)
        return not (self.reaches.isdisjoint(touched) and self.reads.isdisjoint(merge.changed))
