"""Work out one node's output on both sides, or say why that cannot be done."""

from collections.abc import Mapping

from cost_pipeline.check.edits.edited_nodes import seed_changed
from cost_pipeline.check.edits.statements import UNKNOWN, Forms, Side
from cost_pipeline.check.next_run.column_macros import EXPANDED_MACROS, with_predicted_columns
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.node_run import ROWS, Doubt, NodeRun
from cost_pipeline.check.next_run.plans import KNOWN_MATERIALIZATIONS
from cost_pipeline.check.next_run.sql_faults import is_allowed, is_borne_out, new_faults
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import Bound, Shape, unknown_shape

_LIVE_COLUMNS = Doubt(
    "live_columns",
    "A macro lists its parent's columns from the warehouse, which does not have this change yet.",
)


class Reader:
    def __init__(self, comparison: Comparison, changed: Mapping[str, NodeRun]) -> None:
        self._comparison, self._tables, self._changed = comparison, comparison.tables, changed

    def read(self, run: NodeRun, inputs: list[NodeRun]) -> None:
        """Fill in `before`, and either `after` or `doubt`."""
        if run.new.resource_type == "seed":
            self._read_seed(run)
        elif run.new.resource_type != "source":
            self._read_sql(run, inputs)
        elif run.old is None:
            run.after = self._tables.listings.without_sql(run.new)
        else:
            run.doubt = Doubt("source_moved", "It now names another table, with unknown content.")
        if run.doubt:
            run.after, run.faults = None, []
        if run.old and run.before is None:
            run.before = self._tables.of("base", run.old.unique_id)

    def alone(self, run: NodeRun) -> Shape | None:
        """What the node's own edit gives over the parents as they were."""
        sql = self._comparison.statements.own("head", run.uid).full
        is_possible = all(uid in self._comparison.base.nodes for uid in run.new.parents)
        bound = (
            self._tables.bind("base", run.new, sql, learns=False) if sql and is_possible else None
        )
        return bound.shape if isinstance(bound, Bound) and not bound.faults else None

    def _read_seed(self, run: NodeRun) -> None:
        old, new = run.old, run.new
        if old is None:
            run.after = (
                self._tables.listings.seed(new, traced=True) if new.seed else unknown_shape(run.uid)
            )
        elif not seed_changed(old, new):
            run.before = self._tables.of("base", old.unique_id)
            types = new.config.column_types.items() - old.config.column_types.items()
            run.after = self._tables.listings.retyped(run.before, dict(types))
        elif new.seed is None:
            run.doubt = Doubt("seed_not_read", "Its file changed; pass `--project-dir` to read it.")
        elif old.seed is None and old.catalog is None:
            message = "Its old header is unknown; pass `--base-project-dir` or a catalog."
            run.doubt = Doubt("seed_not_read", message)
        else:
            run.after = self._tables.listings.seed(new, traced=True)
            run.before = self._tables.listings.seed(old, traced=True) if old.seed else None

    def _read_sql(self, run: NodeRun, inputs: list[NodeRun]) -> None:
        node = run.new
        if node.resource_type == "function":
            run.doubt = Doubt("function", "A function's body is not analysed.")
        elif node.language != "sql":
            run.doubt = Doubt("python_model", "A Python model is not analysed.")
        elif node.config.materialized not in KNOWN_MATERIALIZATIONS:
            run.doubt = Doubt("custom_materialization", "What its materialization does is unknown.")
        else:
            run.doubt = self._bind(run, inputs)
        if not run.doubt and run.is_edited and _rests_on_the_catalog(run):
            parents = {*node.parents, *(run.old.parents if run.old else ())}
            if self._tables.distrust_catalog(parents - self._changed.keys()):
                run.doubt = self._bind(run, inputs)
        if not run.doubt and self._lost_generated_columns(run):
            message = "Its columns come from a query at compile time, and some did not appear."
            run.doubt = Doubt("live_columns", message)

    def _bind(self, run: NodeRun, inputs: list[NodeRun]) -> Doubt | None:
        own, old = self._comparison.statements.own, run.old
        new_forms, old_forms = own("head", run.uid), own("base", old.unique_id) if old else UNKNOWN
        if new_forms == UNKNOWN:
            return Doubt(
                "not_compiled", "It was not compiled. Add it to the `--select` of the compile."
            )
        if self._has_stale_column_list(run, inputs):
            new_forms = self._predicted("head", run.new, new_forms)
            if new_forms == UNKNOWN:
                return _LIVE_COLUMNS
            # Expanded alike, the two sides differ only by the change.
            if old and (predicted := self._predicted("base", old, old_forms)) != UNKNOWN:
                old_forms = predicted
        # Like is compared with like: the full forms if both are known, else the incremental ones.
        form = 0 if new_forms.full and (old_forms.full or not old_forms.incremental) else 1
        old_sql, new_sql = ([*f][form] or [*f][1 - form] for f in (old_forms, new_forms))
        assert new_sql
        before = self._tables.bind("base", old, old_sql) if old and old_sql else None
        if old and old_sql and run.is_edited and isinstance(before, Bound) and before.undecided:
            # The new SQL may spell out where a column comes from.
            self._tables.bind("head", run.new, new_sql, learns=True)
            before = self._tables.bind("base", old, old_sql)
        run.before = before.shape if isinstance(before, Bound) else None
        after = self._tables.bind("head", run.new, new_sql)
        if isinstance(after, str):
            return Doubt("unparseable", f"Its SQL cannot be analysed: {after}.")
        if old and not isinstance(before, Bound):
            return Doubt(
                "base_unknown", "Its SQL in the baseline is missing or cannot be analysed."
            )
        run.after, run.spans_rows = after.shape, after.spans_rows
        befores, afters = [before] if isinstance(before, Bound) else [], [after]
        if old and run.before and not old_forms.shared_with(new_forms):
            if run.before.rows.value != after.shape.rows.value:
                message = "One side is compiled with `is_incremental()` true and the other false."
                return Doubt("unlike_forms", message)
        may_fail = run.is_edited or any(parent.alarms_readers for parent in inputs)
        is_doubled = any(ROWS in parent.drifted for parent in inputs)
        if old and run.before and run.plan.mode == "incremental" and (may_fail or is_doubled):
            existing = self._tables.listings.as_stored(old, run.before)
            befores += self._incremental_form("base", old, old_forms, existing)
            afters += self._incremental_form("head", run.new, new_forms, existing)
        elif run.new.is_incremental and run.is_edited and not run.plan.keeps_history:
            # A filter that is wrong from the start fails on the second run.
            afters += self._incremental_form("head", run.new, new_forms, after.shape)
        running = afters[-1] if run.plan.keeps_history else after
        run.running = {"head": running} | ({"base": befores[-1]} if befores else {})
        if may_fail:
            self._comparison.running |= {(s, run.uid): b for s, b in run.running.items()}
        self._note_faults(run, befores, afters)
        return None

    def _note_faults(self, run: NodeRun, befores: list[Bound], afters: list[Bound]) -> None:
        comparison = self._comparison
        like = befores[0] if befores else self._former_version(run.new)
        run.stale_catalog = any(
            not f.certain and f.kind != "missing_table" for bound in befores for f in bound.faults
        )
        run.faults = [
            (
                f._replace(certain=f.certain or is_borne_out(f, run, self._changed, self._tables)),
                run.causes,
            )
            for f in new_faults(befores, afters, like)
            if not is_allowed(f, run.new, comparison.head.nodes, comparison.dialect)
        ]

    def _former_version(self, node: Node) -> Bound | None:
        nodes = self._comparison.base.nodes.values() if node.version else ()
        older = [n for n in nodes if n.version and (n.package, n.name) == (node.package, node.name)]
        latest = max(older, key=lambda n: (len(n.label), n.label), default=None)
        return self._comparison.bound("base", latest.unique_id) if latest else None

    def _incremental_form(self, side: Side, node: Node, forms: Forms, this: Shape) -> list[Bound]:
        if not (forms.full and forms.incremental) or forms.full == forms.incremental:
            return []
        bound = self._tables.bind(side, node, forms.incremental, this)
        return [bound] if isinstance(bound, Bound) else []

    def _has_stale_column_list(self, run: NodeRun, inputs: list[NodeRun]) -> bool:
        if "columns" not in self._comparison.sources.inputs("head", run.uid).traits:
            return False
        if any(p.table.added or p.table.removed or p.old is None for p in inputs):
            return True
        sql_changed = run.is_edited and run.edit and run.edit.sql_changed
        return bool(sql_changed and self._comparison.read_unbuilt_parent(run.new))

    def _predicted(self, side: Side, node: Node, forms: Forms) -> Forms:
        comparison = self._comparison
        return Forms(
            *(sql and with_predicted_columns(comparison, side, node, sql) for sql in forms)
        )

    def _lost_generated_columns(self, run: NodeRun) -> bool:
        if not (run.is_edited and run.old and run.before and run.after):
            return False
        lost = run.before.by_key.keys() - run.after.by_key.keys()
        is_generated = any(key not in run.old.raw_code.lower() for key in lost)
        traits = self._comparison.sources.inputs("head", run.uid).traits
        askers = self._comparison.sources.macros_with("query", run.new)
        is_listed = bool(askers) and EXPANDED_MACROS.issuperset(askers)
        return is_generated and "query" in traits and not is_listed


def _rests_on_the_catalog(run: NodeRun) -> bool:
    """A finding might be due to a stale catalog, so it has to be confirmed from SQL."""
    assert run.after
    if any(not fault.certain or fault.kind == "ambiguous_column" for fault, _ in run.faults):
        return True
    if run.new.config.contract_enforced:
        return True
    if run.before is None or (run.before.trusted and run.after.trusted):
        return False
    return run.before.starred != run.after.starred
