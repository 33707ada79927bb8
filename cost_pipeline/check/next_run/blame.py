"""Trace each changed column, and each fault, back to the edits that cause it.

A column knows its origins: the parents' columns that it is computed from. Each changed parent has
already been traced, so a column's causes are those of its origins, plus the node's own edit if
that alone would have changed the column.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS, ColumnDiff, compare_shapes
from cost_pipeline.check.next_run.forecast import (
    NO_CAUSES,
    ROWS,
    Blame,
    Causes,
    Forecast,
    NodeSql,
    ReachedNode,
)
from cost_pipeline.sql.shapes import Fault, Origin, Shape

_Changed = Mapping[str, Forecast]


def blame_of(
    node: ReachedNode,
    sql: NodeSql,
    diff: ColumnDiff,
    changed: _Changed,
    own_edit_alone: Callable[[], Shape | None],
) -> Blame:
    """`changed` are the nodes so far whose output changes."""
    sides = [shape for shape in (sql.before, sql.after) if shape]
    of_rows = _causes(row_origins(node, sql), changed)
    upstream = {ROWS: of_rows} if diff.rows_changed else {}
    for key in diff.keys:
        columns = (shape.by_key.get(key) or shape.find(key) for shape in sides)
        origins = [origin for column in columns if column for origin in column.origins]
        # Other rows can change a column's values, as in a sum, but they add no column.
        upstream[key] = _causes(origins, changed) or (NO_CAUSES if key in diff.added else of_rows)

    own: set[str] = set()
    if node.is_edited and sql.before and any(upstream.values()) and (alone := own_edit_alone()):
        own_diff = compare_shapes(sql.before, alone)
        own = own_diff.keys | ({ROWS} if own_diff.rows_changed else set())
        # A column that its own edit adds would be new whatever the parents' data did.
        upstream |= dict.fromkeys(own_diff.added.keys() & diff.added.keys(), NO_CAUSES)
    return Blame(
        columns={
            key: causes | node.own_cause if key in own or not causes else causes
            for key, causes in upstream.items()
        },
        faults=tuple(_traced(fault, node, changed) for fault in sql.faults),
    )


def row_origins(node: ReachedNode, sql: NodeSql) -> list[Origin]:
    """What decides its rows: its parents' rows, and what it filters, joins or groups on."""
    sides = (shape for shape in (sql.before, sql.after) if shape)
    columns = [origin for shape in sides for origin in shape.rows.origins]
    return columns + [(parent.uid, ROWS) for parent in node.inputs]


def _traced(fault: Fault, node: ReachedNode, changed: _Changed) -> tuple[Fault, Causes]:
    if fault.kind != "wrong_type":
        return fault, _causes(fault.origins, changed) or node.own_cause
    retyped = [
        (uid, key) for uid, key in fault.origins if uid in changed and changed[uid].retypes(key)
    ]
    if retyped:
        name = ", ".join(sorted({key for _, key in retyped}))
        return replace(fault, name=name, certain=True), _causes(retyped, changed) or node.causes
    # With no column retyped, a parent's new order has shifted the sides of a union.
    parents = {uid for uid, _ in fault.origins}
    shifted = [changed[uid] for uid in parents if uid in changed and changed[uid].table.shifted]
    if len(parents) == len(shifted) == 1 and len(fault.origins) > 1:
        return replace(fault, certain=True), shifted[0].causes
    return replace(fault, certain=fault.certain or not node.is_edited), node.own_cause


def _causes(origins: Iterable[Origin], changed: _Changed) -> Causes:
    found: set[str] = set()
    for uid, key in origins:
        parent = changed.get(uid)
        if parent is None:
            continue
        blamed = parent.blame.columns
        if key == UNKNOWN_COLUMNS:
            found.update(*(causes for column, causes in blamed.items() if column != ROWS))
        elif parent.old is not None:
            found.update(blamed.get(key) or blamed.get(UNKNOWN_COLUMNS, NO_CAUSES))
    return frozenset(found)
