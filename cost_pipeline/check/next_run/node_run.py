"""What the next run does to one node. The rules read this and nothing else about the SQL."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cost_pipeline.check.edits.edited_nodes import Edit
from cost_pipeline.check.next_run.column_diff import ColumnDiff
from cost_pipeline.check.next_run.plans import Plan
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import Bound, Fault, Shape

Causes = frozenset[str]
"""The edited nodes to blame."""

ROWS = ""
"""Stands for the set of rows where a column's name is expected."""


class Doubt(NamedTuple):
    reason: str
    message: str


@dataclass(slots=True)
class NodeRun:
    new: Node
    old: Node | None
    edit: Edit | None
    plan: Plan
    causes: Causes
    """Every edit that reaches the node."""
    before: Shape | None = None
    after: Shape | None = None
    """What the node's SQL gives on a full refresh."""
    running: dict[str, Bound] = field(default_factory=dict)
    """By side: the SQL that a normal run executes, bound."""
    diff: ColumnDiff = field(default_factory=ColumnDiff)
    faults: list[tuple[Fault, Causes]] = field(default_factory=list)
    doubt: Doubt | None = None
    """Why nothing can be said about the node's SQL."""
    inlines_fault: bool = False
    """It is ephemeral, and it or an ephemeral parent has a fault."""
    stale_catalog: bool = False
    """The SQL in production reads a column that the catalog lacks."""
    rewrites_all_rows: bool = False
    spans_rows: bool = False
    """Its SQL has an aggregate or a window."""
    was_filtered: bool = False
    is_filtered: bool = False
    filter_changed: bool = False
    reads_only_later_rows: bool = False
    """Its filter skips all that the table holds, so no row is ever read twice."""
    blame: dict[str, Causes] = field(default_factory=dict)
    """For each changed column, and for `ROWS`."""
    table: ColumnDiff = field(default_factory=ColumnDiff)
    """How the stored relation changes, which is what its readers see."""
    drifted: dict[str, Causes] = field(default_factory=dict)
    """Columns, or `ROWS`, that will differ from what a full refresh of the project gives."""
    inherited_drift: dict[str, Causes] = field(default_factory=dict)
    old_order: Causes = frozenset()
    """Why the relation's columns are in another order than a full refresh would give them."""
    misaligned: Causes = frozenset()
    """Those of a parent, if a union here depends on that order."""
    gains_nulls: dict[str, Causes] = field(default_factory=dict)
    """Columns that will hold NULL in the old rows or in the new ones."""

    @property
    def alarms_readers(self) -> bool:
        """Its readers could fail. Otherwise at most their data changes."""
        return self.table.reshaped or self.inlines_fault or bool(self.gains_nulls or self.doubt)

    @property
    def uid(self) -> str:
        return self.new.unique_id

    def retypes(self, key: str) -> bool:
        return key in self.table.retyped or key in self.table.maybe_retyped

    def blamed(self, *keys: str) -> Causes:
        found = frozenset().union(*(self.blame.get(key, ()) for key in keys))
        return found or self.own_cause

    @property
    def is_edited(self) -> bool:
        return self.edit is not None and not self.edit.inherited

    @property
    def own_cause(self) -> Causes:
        return frozenset([self.uid]) if self.is_edited else self.causes
