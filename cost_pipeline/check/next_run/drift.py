"""Find "drift": where a relation will silently differ from what a full refresh would give.

If the incremental model `fct` keeps the old logic of `amount` in its existing rows, a view that
sums `amount` is off too, although its own SQL is current. So drift is passed down the graph, column
by column.
"""

from collections.abc import Iterable, Mapping

from cost_pipeline.check.next_run.blame import one_per_edit, row_origins
from cost_pipeline.check.next_run.forecast import (
    NO_CAUSES,
    ROWS,
    Blame,
    Causes,
    Drift,
    Forecast,
    NodeSql,
    ReachedNode,
    TableOutcome,
)
from cost_pipeline.sql.shapes import Origin


def drift_of(
    node: ReachedNode,
    sql: NodeSql,
    blame: Blame,
    outcome: TableOutcome,
    changed: Mapping[str, Forecast],
    *,
    is_reordered: bool,
) -> Drift:
    """With `is_reordered`, the stored table has its columns in another order than the new SQL."""
    old_order = node.own_cause if is_reordered else NO_CAUSES
    inherited = {k: one_per_edit(c, node, changed) for k, c in _inherited(node, sql).items()}
    misaligned, query = NO_CAUSES, sql.new_query
    for parent in (parent for parent in node.inputs if parent.drift.old_order):
        if query and parent.uid in query.stars:
            old_order |= parent.drift.old_order
        # The union fits the parent's table today, but not once that is rebuilt in the new order.
        if query and parent.uid in query.by_position and not (sql.faults or parent.table.reshaped):
            misaligned |= parent.drift.old_order
            inherited |= {column.key: misaligned for column in query.shape.columns}

    def blamed(keys: Iterable[str]) -> dict[str, Causes]:
        return {key: blame.columns.get(key) or node.own_cause for key in keys}

    mode, own, nulls = node.plan.mode, list[str](), list[str]()
    if node.plan.keeps_history and not outcome.is_refused:
        nulls = [*outcome.without_history, *outcome.left_behind]
        own = [*outcome.old_logic, *nulls, *outcome.old_types, *outcome.never_land]
        own += [ROWS] * (outcome.keeps_old_rows or outcome.repeats_rows)
    return Drift(
        # A snapshot has no full refresh to differ from.
        columns={} if mode == "snapshot" else inherited | blamed(own),
        inherited=inherited,
        nulls={} if mode == "frozen" else blamed(nulls),
        old_order=old_order,
        misaligned_union=misaligned,
    )


def _inherited(node: ReachedNode, sql: NodeSql) -> dict[str, Causes]:
    parents = {parent.uid: parent.drift.columns for parent in node.inputs if parent.drift.columns}
    if not (parents and sql.after):
        return {}

    def drift(origins: Iterable[Origin]) -> Causes:
        return NO_CAUSES.union(*(parents[u].get(key, ()) for u, key in origins if u in parents))

    # `known_absent` includes the columns that an incremental parent never gets, and that a full
    # refresh would add.
    found = {
        c.key: drift(c.origins) for c in (*sql.after.columns, *sql.after.known_absent.values())
    }
    found[ROWS] = drift(row_origins(node, sql))
    return {key: causes for key, causes in found.items() if causes}
