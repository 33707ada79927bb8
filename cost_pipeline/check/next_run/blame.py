"""Trace each changed column, and each fault, back to the edits that cause it."""

from collections.abc import Callable, Iterable, Mapping

from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS, compare_shapes
from cost_pipeline.check.next_run.node_run import ROWS, Causes, NodeRun
from cost_pipeline.sql.shapes import Fault, Origin, Shape

_NONE: Causes = frozenset()


class Blame:
    def __init__(self, changed: Mapping[str, NodeRun]) -> None:
        self._changed = changed

    def assign(
        self, run: NodeRun, inputs: list[NodeRun], alone: Callable[[], Shape | None]
    ) -> None:
        """`alone` gives the node's shape if only its own edit had been made."""
        sides = [shape for shape in (run.before, run.after) if shape]
        row_origins = [origin for shape in sides for origin in shape.rows.origins]
        row_origins += [(parent.uid, ROWS) for parent in inputs]
        through_rows = self._causes(row_origins)
        for key in run.diff.keys:
            columns = (shape.by_key.get(key) or shape.find(key) for shape in sides)
            origins = [origin for column in columns if column for origin in column.origins]
            # Other rows can change a column's values, but they add no column.
            fallback = _NONE if key in run.diff.added else through_rows
            run.blame[key] = self._causes(origins) or fallback
        if run.diff.rows_changed:
            run.blame[ROWS] = through_rows

        own: set[str] = set()
        if run.is_edited and run.before and any(run.blame.values()) and (shape := alone()):
            diff = compare_shapes(run.before, shape)
            own = diff.keys | ({ROWS} if diff.rows_changed else set())
            # What its own edit adds would be new whatever the parents' data did.
            run.blame |= dict.fromkeys(diff.added.keys() & run.diff.added.keys(), _NONE)
        for key, causes in run.blame.items():
            run.blame[key] = causes | run.own_cause if key in own or not causes else causes
        run.faults = [self._traced(fault, run) for fault, _ in run.faults]
        if run.after and any(parent.drifted for parent in inputs):
            self._inherit_drift(run, run.after, row_origins)

    def _traced(self, fault: Fault, run: NodeRun) -> tuple[Fault, Causes]:
        if fault.kind == "wrong_type":
            changed = self._changed
            retyped = [(u, k) for u, k in fault.origins if u in changed and changed[u].retypes(k)]
            if retyped:
                name = ", ".join(sorted({key for _, key in retyped}))
                return fault._replace(name=name, certain=True), self._causes(retyped) or run.causes
            # With no column retyped, a parent's new order has shifted the sides of a union.
            parents = {uid for uid, _ in fault.origins}
            shifted = [changed[u] for u in parents if u in changed and changed[u].table.shifted]
            if len(parents) == len(shifted) == 1 and len(fault.origins) > 1:
                return fault._replace(certain=True), shifted[0].causes
            return fault._replace(certain=fault.certain or not run.is_edited), run.own_cause
        return fault, self._causes(fault.origins) or run.own_cause

    def _causes(self, origins: Iterable[Origin]) -> Causes:
        found = _NONE
        for uid, key in origins:
            parent = self._changed.get(uid)
            if parent is None:
                continue
            if key == UNKNOWN_COLUMNS:
                found = found.union(*(c for k, c in parent.blame.items() if k != ROWS))
            elif parent.old is not None:
                found |= parent.blame.get(key) or parent.blame.get(UNKNOWN_COLUMNS, _NONE)
        return found

    def _inherit_drift(self, run: NodeRun, after: Shape, row_origins: list[Origin]) -> None:
        def drift(origins: Iterable[Origin]) -> Causes:
            changed = self._changed
            return _NONE.union(*(changed[u].drifted.get(k, ()) for u, k in origins if u in changed))

        # A ghost is a column that a full refresh would bring, if its parent counts it as drift.
        found = {c.key: drift(c.origins) for c in (*after.columns, *after.ghosts.values())}
        found[ROWS] = drift(row_origins)
        run.inherited_drift = {key: causes for key, causes in found.items() if causes}
