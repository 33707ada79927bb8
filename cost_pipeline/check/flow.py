"""Follow a change down the graph, stopping wherever a node's output turns out to be the same."""

from collections.abc import Mapping

from cost_pipeline.check.blame import Blame
from cost_pipeline.check.columns import compare_shapes
from cost_pipeline.check.comparison import Comparison
from cost_pipeline.check.edits import seed_changed
from cost_pipeline.check.plans import KNOWN_MATERIALIZATIONS, matches_on_key, plan_for, strategy
from cost_pipeline.check.runs import Doubt, NodeRun
from cost_pipeline.check.statements import SIDES
from cost_pipeline.check.stored import note_drift, table_after
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import Bound, Shape, unknown_shape

_NOT_FOLLOWED = frozenset({"analysis", "unit_test", "operation"})
_SET_OPERATIONS = ("union", "except", "intersect", "natural")


def follow(comparison: Comparison) -> Mapping[str, NodeRun]:
    """A run for each node that is edited, or that reads something that changes."""
    return _Flow(comparison).walk()


class _Flow:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._tables = comparison.tables
        self._nodes = comparison.head.nodes
        self._runs: dict[str, NodeRun] = {}
        self._changed: dict[str, NodeRun] = {}
        self._blame = Blame(self._changed)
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
        reshaped = [run for run in inputs if run.table.reshaped or run.gains_nulls or run.doubt]
        if node.resource_type != "test":
            return bool(reshaped) or (bool(inputs) and node.unique_id in self._feeds_state)
        if not reshaped:
            return False
        sql = (self._comparison.statements.own("head", node.unique_id).full or "").lower()
        names = (key for run in reshaped for key in (*run.table.keys, *run.gains_nulls))
        is_open = any(run.table.unknown for run in reshaped)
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
        if node.resource_type == "seed":
            self._read_seed(run)
        elif node.resource_type == "source":
            self._read_source(run)
        else:
            self._read_sql(run, inputs)
        if old and run.before is None:
            run.before = self._tables.without_sql(old)
        if run.after and run.before:
            run.diff = compare_shapes(run.before, run.after)
        self._describe_incremental(run)
        self._blame.assign(run, inputs, lambda: self._alone(run))
        note_drift(run, comparison.dialect)

        existing = self._tables.as_stored(old, run.before) if old and run.before else None
        table = table_after(run, existing)
        if not run.plan.keeps_history and node.resource_type == "snapshot":
            table = self._tables.as_stored(node, table)
        if existing and not run.doubt:
            run.table = compare_shapes(existing, table)
        if (
            uid not in comparison.base.nodes
            or run.table
            or run.doubt
            or run.drifted
            or run.gains_nulls
        ):
            self._changed[uid] = run
            self._tables.record(uid, existing if uid in comparison.base.nodes else None, table)

    def _read_seed(self, run: NodeRun) -> None:
        old, new = run.old, run.new
        if new.seed:
            traced = old is None or old.seed is not None or seed_changed(old, new)
            run.after = self._tables.seed(new, traced=traced)
            run.before = self._tables.seed(old, traced=True) if old and old.seed else None
        elif old is None:
            run.after = unknown_shape(run.uid)
        elif seed_changed(old, new):
            run.doubt = Doubt("seed_not_read", "Its file changed; pass `--project-dir` to read it.")
        else:
            run.after = self._tables.without_sql(old)
        if old and new.seed and not old.seed and not old.catalog and seed_changed(old, new):
            message = "Its old header is unknown; pass `--base-project-dir` or a catalog."
            run.after, run.doubt = None, Doubt("seed_not_read", message)

    def _read_source(self, run: NodeRun) -> None:
        if run.old is None:
            run.after = self._tables.without_sql(run.new)
        else:
            run.doubt = Doubt("source_moved", "It now names another table, with unknown content.")

    def _read_sql(self, run: NodeRun, inputs: list[NodeRun]) -> None:
        run.doubt = self._doubt_before_parsing(run, inputs)
        if run.doubt is None:
            self._bind(run)
        is_edited = run.edit and not run.edit.inherited
        if is_edited and run.after and self._rests_on_the_catalog(run):
            parents = {*run.new.parents, *(run.old.parents if run.old else ())}
            if self._tables.distrust_catalog(parents - self._changed.keys()):
                self._bind(run)
        if run.doubt and run.old and run.before is None:
            run.before = self._tables.of("base", run.old.unique_id)

    def _doubt_before_parsing(self, run: NodeRun, inputs: list[NodeRun]) -> Doubt | None:
        node, comparison = run.new, self._comparison
        if node.resource_type == "function":
            return Doubt("function", "A function's body is not analysed.")
        if node.language != "sql":
            return Doubt("python_model", "A Python model is not analysed.")
        if node.config.materialized not in KNOWN_MATERIALIZATIONS:
            return Doubt("custom_materialization", "What its materialization does is unknown.")
        if "columns" not in comparison.sources.inputs("head", run.uid).traits:
            return None
        sql_changed = bool(run.edit and run.edit.sql_changed and not run.edit.inherited)
        parents_differ = any(p.table.added or p.table.removed or p.old is None for p in inputs)
        if parents_differ or (sql_changed and comparison.read_unbuilt_parent(node)):
            return Doubt(
                "live_columns",
                "A macro lists its parent's columns from the warehouse, which does not have this "
                "change yet.",
            )
        return None

    def _bind(self, run: NodeRun) -> None:
        own = self._comparison.statements.own
        after_forms = own("head", run.uid)
        before_forms = own("base", run.old.unique_id) if run.old else None
        # Like is compared with like: the full forms if both are known, else the incremental ones.
        form = 0 if after_forms.full and (not before_forms or before_forms.full) else 1
        sql = after_forms[form] or after_forms[1 - form]
        old_sql = before_forms and (before_forms[form] or before_forms[1 - form])
        if sql is None:
            run.doubt = Doubt("not_compiled", "The manifest holds no compiled SQL for it.")
            return
        before = self._tables.bind("base", run.old, old_sql) if run.old and old_sql else None
        run.before = before.shape if isinstance(before, Bound) else None
        after = self._tables.bind("head", run.new, sql)
        if isinstance(after, str):
            run.doubt = Doubt("unparseable", f"Its SQL cannot be analysed: {after}.")
            return
        run.after = after.shape
        bounds = {"base": [before] if isinstance(before, Bound) else [], "head": [after]}
        if run.plan.mode == "incremental" and run.old and before_forms:
            self._bind_incremental_forms(run, bounds)
        run.running = {side: found[-1] for side, found in bounds.items() if found}
        self._comparison.running.update({(s, run.uid): b for s, b in run.running.items()})
        known = {fault[:2] for bound in bounds["base"] for fault in bound.faults}
        faults = {fault[:2]: fault for bound in bounds["head"] for fault in bound.faults}
        run.faults = [(fault, run.causes) for key, fault in faults.items() if key not in known]
        run.stale_catalog = any(not f.certain for bound in bounds["base"] for f in bound.faults)
        if run.old and run.before is None and run.old.resource_type != "seed":
            message = "Its SQL in the baseline is missing or cannot be analysed."
            run.after, run.doubt = None, Doubt("base_unknown", message)
        elif before_forms and not (before_forms[form] and after_forms[form]) and run.before:
            if run.before.rows.value != after.shape.rows.value:
                message = "One side is compiled with `is_incremental()` true and the other false."
                run.after, run.doubt = None, Doubt("unlike_forms", message)

    def _bind_incremental_forms(self, run: NodeRun, bounds: dict[str, list[Bound]]) -> None:
        assert run.old
        existing = run.before and self._tables.as_stored(run.old, run.before)
        for side, node in zip(SIDES, (run.old, run.new), strict=True):
            full, incremental = self._comparison.statements.own(side, node.unique_id)
            if incremental and full and incremental != full:
                bound = self._tables.bind(side, node, incremental, existing)
                bounds[side] += [bound] if isinstance(bound, Bound) else []

    def _rests_on_the_catalog(self, run: NodeRun) -> bool:
        """A finding might be due to a stale catalog, so it has to be confirmed from SQL."""
        assert run.after
        if any(not fault.certain for fault, _ in run.faults):
            return True
        if run.before is None or (run.before.trusted and run.after.trusted):
            return run.new.config.contract_enforced and not run.after.trusted
        starred = run.before.starred != run.after.starred
        return starred or (run.new.config.contract_enforced and not run.after.trusted)

    def _describe_incremental(self, run: NodeRun) -> None:
        if not run.new.is_incremental:
            return
        config, statements = run.new.config, self._comparison.statements
        run.is_filtered = statements.is_filtered("head", run.uid)
        if run.old and run.old.is_incremental:
            run.was_filtered = statements.is_filtered("base", run.old.unique_id)
        before, after = run.running.get("base"), run.running.get("head")
        if before and after and run.old:
            is_edited = run.old.raw_code.split() != run.new.raw_code.split()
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

    def _alone(self, run: NodeRun) -> Shape | None:
        """What the node's own edit gives over the parents as they were."""
        sql = self._comparison.statements.own("head", run.uid).full
        is_possible = all(uid in self._comparison.base.nodes for uid in run.new.parents)
        bound = self._tables.bind("base", run.new, sql) if sql and is_possible else None
        return bound.shape if isinstance(bound, Bound) and not bound.faults else None


def _cares_about_data(node: Node) -> bool:
    return node.config.materialized not in ("view", "table", "ephemeral", "test", "seed", "")
