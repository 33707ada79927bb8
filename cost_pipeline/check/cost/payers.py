"""Find the nodes whose cost a change may move (the "payers"), and how often each runs.

These are not just the edited nodes. A view is free to build, so the cost of an edit to it falls on
the models and tests that read it.
"""

from collections.abc import Iterable
from decimal import Decimal
from statistics import median_low

from cost_pipeline.check.cost.quotes import Payer
from cost_pipeline.check.cost.report import RunsSource
from cost_pipeline.check.cost.table_changes import reads_as_before
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.edits.statements import SIDES
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.through_views import is_virtual, node_on, readers, runs_sql
from cost_pipeline.manifest.hooks import has_new_hook


def find_payers(comparison: Comparison, edited: Iterable[str]) -> list[Payer]:
    """The edited nodes that run SQL on either side, and the readers whose scans they change."""
    edits = {uid: comparison.edits[uid] for uid in sorted(edited)}
    payers = {
        uid: Payer(uid, edit.kind, uid)
        for uid, edit in edits.items()
        if not edit.inherited
        and (
            any(runs_sql(node_on(comparison, side, uid)) for side in SIDES)
            or has_new_hooks(comparison, uid)
        )
    }
    waiting = [(uid, uid) for uid, e in edits.items() if e.kind == "modified" and not e.inherited]
    for uid, cause in waiting:
        if _changes_its_readers(comparison, uid):
            for reader in sorted(readers(comparison, "head", uid) - payers.keys()):
                if runs_sql(comparison.head.nodes[reader]):
                    payers[reader] = Payer(reader, "reader", cause)
                    waiting.append((reader, cause))  # `select *` passes new columns on.
    return list(payers.values())


def has_new_hooks(comparison: Comparison, uid: str) -> bool:
    """The change gives the node a new or edited hook, whose SQL is not in its compiled code."""
    base, head = (node_on(comparison, side, uid) for side in SIDES)
    return (
        head is not None
        and uid in comparison.edits
        and has_new_hook(base, head, comparison.running_hooks)
    )


def _changes_its_readers(comparison: Comparison, uid: str) -> bool:
    base, head = comparison.base.nodes.get(uid), comparison.head.nodes[uid]
    if base is None:
        return False
    if is_virtual(base) != is_virtual(head) or head.resource_type == "source":
        return True
    if is_virtual(head):
        return comparison.edits[uid].sql_changed
    return runs_sql(head) and head.resource_type != "test" and not reads_as_before(comparison, uid)


def runs_per_month(
    comparison: Comparison, uid: str, usage: Usage | None, assumed: Decimal
) -> tuple[Decimal, RunsSource]:
    """How often the node runs, and where that figure comes from.

    A node with no history, such as a new one, gets the median of its parents or of their other
    readers. If they have none either, the policy's `assumed` figure is used.
    """
    if usage is None:
        return assumed, "assumed"
    if own := usage.node(comparison.head.name, uid):
        return own.runs_per_month, "observed"
    graph = comparison.graph if uid in comparison.head.nodes else comparison.base_graph
    parents = list(graph.parents(uid))
    siblings = {each for parent in parents for each in readers(comparison, "base", parent)}
    is_test = uid.startswith("test.")
    alike = [sibling for sibling in siblings if sibling.startswith("test.") == is_test]
    # Tests often have a schedule of their own.
    for group in (alike, parents) if is_test else (parents, alike):
        seen = filter(None, (usage.node(comparison.head.name, other) for other in group))
        if rates := [node.runs_per_month for node in seen]:
            return median_low(rates), "neighbours"
    return assumed, "assumed"
