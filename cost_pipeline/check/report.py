"""The result of a check. Its JSON form is the published contract, so fields are only added."""

from typing import Literal

from msgspec import Struct

from cost_pipeline.check.cost.report import CostReport
from cost_pipeline.settings.policy import Severity

Verdict = Literal["safe", "review", "blocked"]
Effect = Literal["fails", "drops", "removed", "diverges", "at_risk", "costs", "note"]
ChangeKind = Literal["added", "removed", "modified"]
Remedy = Literal[
    "full_refresh",
    "refresh_parent",
    "migrate_by_hand",
    "edit_sql",
    "edit_config",
    "edit_test",
    "edit_consumer",
    "drop_relation",
    "tell_readers",
    "keep_or_acknowledge",
    "reduce_cost",
    "supply_input",
]
"""The kind of action that a finding's `fix` asks for."""


class Operation(Struct, frozen=True):
    """One step that the next run takes on a relation."""

    operation: str
    column: str | None = None


class Reason(Struct, frozen=True):
    """Why a node changed."""

    kind: Literal[
        "file", "macro", "var", "config", "source", "package", "version", "ref", "compiled"
    ]
    name: str


class Change(Struct, frozen=True, kw_only=True):
    node: str
    kind: ChangeKind
    operations: tuple[Operation, ...] = ()
    reasons: tuple[Reason, ...] = ()
    file: str = ""
    materialized: str = ""
    columns_added: tuple[str, ...] = ()
    columns_removed: tuple[str, ...] = ()
    columns_retyped: tuple[str, ...] = ()
    columns_recomputed: tuple[str, ...] = ()
    """Those that keep their name and are computed in another way."""
    descendants: tuple[str, ...] = ()
    """The models and snapshots downstream, at any depth. Where a report's lists would hold more
    than 250,000 names in all, each is cut short."""
    downstream: int = 0
    """How many of those there are."""
    exposures: tuple[str, ...] = ()
    """The exposures that read the node or one of those."""


class Finding(Struct, frozen=True, kw_only=True):
    """What happens to `node` on the next production run, because of the change to `cause`."""

    rule: str
    effect: Effect
    severity: Severity = "info"
    """The rule's own, unless the policy sets another."""
    acknowledged: bool = False
    node: str
    cause: str
    columns: tuple[str, ...] = ()
    message: str
    """One sentence. Names are in backticks; it holds no SQL and no data."""
    fix: str
    remedy: Remedy | None = None
    """What `fix` asks for; null where there is nothing to do. `full_refresh` is that of `node`."""
    statement: str | None = None
    """For a relation that is left behind: the `DROP` that removes it."""
    file: str = ""
    skips: tuple[str, ...] = ()
    """The nodes that dbt skips because `node` fails."""
    after: str | None = None
    """An upstream node that fails first, so that this failure shows only once that is fixed."""
    reach: int = 0
    """For `at_risk`: how many other metrics, saved queries and exposures are built on `node`."""
    owner: str | None = None
    url: str | None = None
    """Where an exposure is."""


class NotChecked(Struct, frozen=True, kw_only=True):
    """Something that the change can reach and that could not be judged."""

    node: str
    reason: str
    message: str
    cause: str | None = None
    acknowledged: bool = False
    severity: Severity = "warning"
    """The policy may set another, by reason."""
    file: str = ""
    unexamined: bool = False
    """`node` is edited, and the check could not look at it at all."""


class Side(Struct, frozen=True, kw_only=True):
    """Where one side of the comparison came from."""

    commit: str | None = None
    dbt_version: str = ""
    generated_at: str | None = None
    has_catalog: bool = False


class Provenance(Struct, frozen=True, kw_only=True):
    project: str
    adapter: str
    dialect: str
    base: Side | None
    head: Side
    selection: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """Limits of this check's inputs that do not change its verdict."""


class Report(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    verdict: Verdict
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    not_checked: tuple[NotChecked, ...]
    cost: CostReport
    full_refresh: tuple[str, ...] = ()
    """The models that a full refresh would repair."""
    full_refresh_command: str | None = None
    ignored: tuple[str, ...] = ()
    """The nodes whose findings policy dropped."""
    disabled: tuple[str, ...] = ()
    """The models that are new or edited, but disabled under the target that was compiled."""
    provenance: Provenance
