"""The report's list of changed nodes."""

from collections.abc import Iterable, Mapping

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.operations import operations_of
from cost_pipeline.check.next_run.plans import plan_for
from cost_pipeline.check.report import Change, Operation


def describe_changes(
    comparison: Comparison, runs: Mapping[str, NodeRun], uids: Iterable[str]
) -> tuple[Change, ...]:
    exposed: dict[str, list[str]] = {}
    for consumer in comparison.head.consumers.values():
        for use in consumer.uses if consumer.kind == "exposure" else ():
            exposed.setdefault(use.node, []).append(consumer.unique_id)
    return tuple(_change(comparison, uid, runs.get(uid), exposed) for uid in uids)


def _change(
    comparison: Comparison, uid: str, run: NodeRun | None, exposed: dict[str, list[str]]
) -> Change:
    edit, node = comparison.edits[uid], comparison.node(uid)
    assert node
    if edit.kind == "removed":
        graph = comparison.base_graph
        is_left = node.relation and node.resource_type != "source"
        operations: tuple[Operation, ...] = (Operation("LEFT IN PLACE"),) if is_left else ()
    else:
        graph, old = comparison.graph, comparison.base.nodes.get(uid)
        # A node that only inlines a harmless edit was not followed.
        run = run or NodeRun(node, old, edit, plan_for(old, node, comparison.dialect), frozenset())
        operations = operations_of(run, comparison.dialect)
    below = graph.descendants([uid])
    return Change(
        node=uid,
        kind=edit.kind,
        operations=operations,
        reasons=edit.reasons,
        file=node.path,
        materialized=node.config.materialized,
        columns_added=tuple(c.name for c in run.diff.added.values()) if run else (),
        columns_removed=tuple(c.name for c in run.diff.removed.values()) if run else (),
        columns_retyped=tuple(new.name for _, new in run.diff.retyped.values()) if run else (),
        descendants=tuple(sorted(u for u in below if u.startswith(("model.", "snapshot.")))),
        exposures=tuple(sorted({e for u in exposed.keys() & {uid, *below} for e in exposed[u]})),
    )
