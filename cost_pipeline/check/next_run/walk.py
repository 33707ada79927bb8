"""Follow a change down the graph, stopping wherever a node's output turns out to be the same."""

from collections.abc import Mapping

from cost_pipeline.check.next_run.blame import Blame
from cost_pipeline.check.next_run.column_diff import compare_shapes
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.node_output import Reader
from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.plans import matches_on_key, plan_for, strategy
from cost_pipeline.check.next_run.table_after_run import note_drift, note_misalignment, table_after
from cost_pipeline.manifest.project import Node

_NOT_FOLLOWED = frozenset({"analysis", "unit_test", "operation"})
_SET_OPERATIONS = ("union", "except", "intersect", "natural")


def follow(comparison: Comparison) -> Mapping[str, NodeRun]:
    """A run for each node that is edited, or that reads something that changes."""
    return _Flow(comparison).walk() if comparison.edits else {}


class _Flow:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._tables = comparison.tables
        self._nodes = comparison.head.nodes
        self._runs: dict[str, NodeRun] = {}
        self._changed: dict[str, NodeRun] = {}
        self._blame = Blame(self._changed)
        self._reader = Reader(comparison, self._changed)
        stateful = [u for u, node in self._nodes.items() if _cares_about_data(node)]
        stateful += [use.node for c in comparison.head.consumers.values() for use in c.uses]
        self._feeds_state = {*stateful, *comparison.graph.ancestors(stateful)}

    def walk(self) -> dict[str, NodeRun]:
        comparison, graph = self._comparison, self._comparison.graph
        edited = {u for u, e in comparison.edits.items() if u in self._nodes and not e.inherited}
        reached = graph.in_build_order(edited | graph.descendants(edited))
        has_spread = False
        for position, uid in enumerate(reached):
            node = self._nodes[uid]
            inputs = [self._changed[p] for p in graph.parents(uid) if p in self._changed]
            if node.resource_type in _NOT_FOLLOWED:
                continue
            if uid in edited or self._is_worth_a_look(node, inputs):
                if uid not in edited and not has_spread:
                    has_spread = True
                    self._prefetch(reached[position:], inputs)
                self._visit(node, inputs)
        return self._runs

    def _prefetch(self, uids: list[str], inputs: list[NodeRun]) -> None:
        """Once a change passes its first node, it tends to reach most of those below."""
        any_reshaped = any(run.table.reshaped for run in inputs)
        own = self._comparison.statements.own
        self._comparison.queries.prefetch(
            sql
            for uid in uids
            if self._nodes[uid].resource_type in ("model", "snapshot")
            and (any_reshaped or uid in self._feeds_state)
            for sql in own("head", uid)
        )

    def _is_worth_a_look(self, node: Node, inputs: list[NodeRun]) -> bool:
        reshaped = [run for run in inputs if run.alarms_readers]
        if node.resource_type != "test":
            return bool(reshaped) or (bool(inputs) and node.unique_id in self._feeds_state)
        if not reshaped:
            return False
        sql = (self._comparison.statements.own("head", node.unique_id).full or "").lower()
        names = (key for run in reshaped for key in (*run.table.keys, *run.gains_nulls))
        is_open = any(run.table.unknown or run.inlines_fault for run in reshaped)
        return is_open or not sql or any(word in sql for word in (*names, *_SET_OPERATIONS))

    def _visit(self, node: Node, inputs: list[NodeRun]) -> None:
        comparison, uid = self._comparison, node.unique_id
        old, edit = comparison.naming.predecessor(uid), comparison.edits.get(uid)
        is_moved = old is not None and comparison.naming.moved(old, node)
        causes = frozenset().union(*(run.causes for run in inputs))
        run = self._runs[uid] = NodeRun(
            new=node,
            old=old,
            edit=edit,
            plan=plan_for(None if is_moved else old, node, comparison.dialect),
            causes=causes | {uid} if edit and not edit.inherited else causes,
        )
        self._reader.read(run, inputs)
        if run.after and run.before:
            run.diff = compare_shapes(run.before, run.after)
        self._describe_incremental(run)
        self._blame.assign(run, inputs, lambda: self._reader.alone(run))
        note_misalignment(run, inputs)
        note_drift(run, comparison.dialect)

        existing = self._tables.listings.as_stored(old, run.before) if old and run.before else None
        table = table_after(run, existing)
        if not run.plan.keeps_history and node.resource_type == "snapshot":
            table = self._tables.listings.as_stored(node, table)
        if existing and not run.doubt:
            run.table = compare_shapes(existing, table)
        if run.after and run.plan.mode == "incremental" and run.diff.reshaped:
            run.old_order |= run.own_cause if compare_shapes(table, run.after).reordered else set()
        is_faulty = bool(run.faults) or any(parent.inlines_fault for parent in inputs)
        run.inlines_fault = node.is_ephemeral and is_faulty
        is_felt = run.table or run.drifted or run.old_order or run.alarms_readers
        if is_felt or uid not in comparison.base.nodes:
            self._changed[uid] = run
            self._tables.record(uid, existing if uid in comparison.base.nodes else None, table)

    def _describe_incremental(self, run: NodeRun) -> None:
        if not run.new.is_incremental:
            return
        config, statements = run.new.config, self._comparison.statements
        run.is_filtered = statements.is_filtered("head", run.uid)
        if run.old and run.old.is_incremental:
            run.was_filtered = statements.is_filtered("base", run.old.unique_id)
        before, after = run.running.get("base"), run.running.get("head")
        if before and after and run.old:
            is_edited = bool(self._comparison.sources.reasons(run.old, run.new))
            forms = [statements.own("base", run.old.unique_id), statements.own("head", run.uid)]
            is_comparable = is_edited and all(form.incremental for form in forms)
            conditions = [{*b.own_filters, *b.shape.rows.filters} for b in (before, after)]
            is_same_otherwise = not run.diff.rows_changed and not run.diff.revalued
            run.filter_changed = (
                is_comparable and is_same_otherwise and conditions[0] != conditions[1]
            )
            run.reads_only_later_rows = any(after.own_filters.values())
        dialect = self._comparison.dialect
        keys = {name.strip('`"').lower() for name in config.unique_key}
        replaces = matches_on_key(config, dialect) and not keys & run.diff.revalued.keys()
        replaces = replaces or strategy(config, dialect) == "insert_overwrite"
        run.rewrites_all_rows = replaces and not (run.is_filtered or config.incremental_predicates)


def _cares_about_data(node: Node) -> bool:
    return node.config.materialized not in ("view", "table", "ephemeral", "test", "seed", "")
