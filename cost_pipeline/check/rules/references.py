"""SQL that names a column which will not be there."""

import re
from collections.abc import Iterator

from cost_pipeline.check.edits.statements import SIDES
from cost_pipeline.check.next_run.catalog_trust import how_to_settle
from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.sql_faults import has_moved
from cost_pipeline.check.rules.context import Context, findings, is_strict, unchecked
from cost_pipeline.check.rules.rule import Entry, can_refresh, listed, quoted, refresh_advice
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.sql.shapes import Fault

_ALIAS = re.compile(r"""\bas\s+["`]?(\w+)""")


def broken_references(context: Context, run: NodeRun) -> Iterator[Entry]:
    """An ephemeral model never runs, so its faults are those of the nodes that inline it."""
    if run.new.is_ephemeral:
        return
    grouped: dict[tuple[str, str, str, bool], list[Fault]] = {}
    for holder in (run, *_inlined(context, run)):
        for fault, causes in holder.faults:
            for cause in causes:
                grouped.setdefault((fault.kind, cause, holder.uid, fault.certain), []).append(fault)
    for (kind, cause, holder_id, certain), faults in grouped.items():
        names = list(dict.fromkeys(name for fault in faults for name in fault.name.split(", ")))
        if not certain and kind == "missing_table":
            message = f"It reads {listed(names)}, which is no CTE, `ref` or `source`."
            yield from unchecked(run.uid, [cause], "unknown_table", message)
            continue
        if not certain:
            what = f"Its use of {listed(names)}" if all(names) else "Its union"
            message = f"{what} fails, unless the known columns are out of date."
            message += how_to_settle(context.comparison.head)
            # A model's unit tests run its SQL before it does.
            for uid in (run.uid, *context.comparison.unit_tests(run.uid)):
                yield from unchecked(uid, [cause], "not_in_catalog", message)
            continue
        subject, place = context.name(run.uid), context.name(holder_id)
        if holder_id != run.uid:
            subject += f", through {place},"
        if kind == "union_mismatch":
            rule, message = kind, f"{subject} unions queries whose columns no longer line up."
            fix = f"List the same columns on each side of the union in {place}."
        elif kind == "wrong_type":
            what = listed(names) if all(names) else "a value"
            rule, message = kind, f"{subject} uses {what} where the warehouse refuses its type."
            fix = (
                f"Cast it in {place}"
                + f", or keep its type in {context.name(cause)}" * (cause != holder_id)
                + "."
            )
        elif kind == "missing_table":
            rule, message = "broken_ref", f"{subject} reads {listed(names)}, which is not defined."
            fix = f"Correct the name in {place}, or read it through `ref`."
        elif kind == "misplaced_aggregate":
            rule, message = kind, f"{subject} has an aggregate or a window in its WHERE."
            fix = f"Move that condition of {place} to HAVING, QUALIFY or an outer query."
        elif kind == "duplicate_column":
            rule, message = kind, f"{subject} now has {listed(names)} twice."
            fix = f"Leave one of them out of {place}, or rename it."
        elif kind == "ungrouped_column":
            rule, message = kind, f"{subject} selects {listed(names)} but does not group by it."
            fix = f"Group by it in {place}, or leave it out."
        elif kind == "ambiguous_column":
            rule, message = kind, f"{subject} reads {listed(names)}, which now fits two columns."
            fix = f"Say which is meant in {place}, with its table's alias."
        else:
            rule = "broken_ref"
            message, fix = _missing(context, subject, place, cause, faults, holder_id)
        yield from findings(rule, "fails", run.new, [cause], message, fix, filter(None, names))


def _missing(
    context: Context, subject: str, place: str, cause: str, faults: list[Fault], holder: str
) -> tuple[str, str]:
    names = listed(fault.name for fault in faults)
    parents = sorted({uid for fault in faults for uid, _ in fault.origins} - {"this"})
    for parent in (context.runs[uid] for uid in (*parents, cause) if uid in context.runs):
        if parent.plan.added == "ignored" and faults[0].name in parent.diff.added:
            message = f"{subject} reads {names}, which never lands in {context.name(parent.uid)}."
            return message, refresh_advice(parent.new)
    if cause == holder:
        where = (
            f"{context.name(parents[0])} does not have" if len(parents) == 1 else "it cannot find"
        )
        edit = context.comparison.edits.get(holder)
        is_unpinned = edit and any(reason.kind == "version" for reason in edit.reasons)
        fix = f"Correct the name in {place}" + ", or pin its `ref` with `v=`" * bool(is_unpinned)
        return f"{subject} reads {names}, which {where}.", f"{fix}."
    origin = context.name(cause)
    if len(faults) == 1 and (new_name := context.rename_hint(cause, faults[0].name)):
        message = f"{subject} reads {names}, which {origin} likely renamed to {quoted(new_name)}."
        return message, f"Use {quoted(new_name)} in {place}, or keep {names} in {origin}."
    message = f"{subject} reads {names}, which {origin} no longer provides."
    return message, f"Keep {names} in {origin}, or stop reading it in {place}."


def reads_recased_column(context: Context, run: NodeRun) -> Iterator[Entry]:
    """Where a quoted name keeps its case, the SQL that read the old spelling misses the new."""
    bound = run.running.get("head")
    if not bound or run.is_edited or context.dialect not in ("snowflake", "postgres"):
        return
    for uid, key in sorted(bound.uses):
        parent = context.runs.get(uid)
        if parent and key in parent.table.recased:
            old, new = (f'"{column.name}"' for column in parent.table.recased[key])
            for cause in parent.blamed(key):
                # Names from a seed or a contract may be spelled otherwise in the warehouse.
                sides = (context.comparison.sql(side, cause) for side in SIDES)
                if any(old in sql or new in sql for forms in sides for sql in filter(None, forms)):
                    origin, name = context.name(cause), context.name(run.uid)
                    message = (
                        f"{name} reads {quoted(old)}, which {origin} now spells {quoted(new)}."
                    )
                    fix = f"Write {quoted(new)} in {name}, or keep the spelling in {origin}."
                    yield from findings(
                        "broken_ref", "fails", run.new, [cause], message, fix, [key]
                    )


def reads_unknown_table(context: Context, run: NodeRun) -> Iterator[Entry]:
    """The node is pointed at another parent, and nothing tells which columns that one has."""
    bound = run.running.get("head")
    if not (bound and run.old and set(run.old.parents) - set(run.new.parents)):
        return
    before = run.running.get("base")
    fresh = bound.uses - before.uses if before else bound.uses
    for uid in sorted(set(run.new.parents)):
        shape = context.comparison.tables.of("head", uid)
        unseen = sorted(k for u, k in fresh if u == uid and k not in shape.by_key)
        is_newly_starred = uid in bound.stars and uid not in run.old.parents
        if shape.is_open and run.diff and (unseen or is_newly_starred):
            what = listed(unseen) or "the same columns"
            message = f"Only a catalog can tell whether {context.name(uid)} has {what}."
            yield from _may_lack(context, run, message)


def reads_picked_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    bound = run.running.get("head")
    for parent in (context.runs[uid] for uid in run.new.parents if bound and uid in context.runs):
        if bound and parent.table.repicked and parent.after:
            read = {key for uid, key in bound.uses if uid == parent.uid}
            if unseen := sorted(read - parent.after.by_key.keys()):
                name = context.name(parent.uid)
                message = f"{name} picks its columns by a pattern, and may lack {listed(unseen)}."
                yield from unchecked(run.uid, parent.causes, "unknown_columns", message)


def reads_name_made_elsewhere(context: Context, run: NodeRun) -> Iterator[Entry]:
    """A name that used to come from elsewhere now falls to a table with unknown columns."""
    before, after = run.running.get("base"), run.running.get("head")
    if not (before and after and run.old and run.is_edited):
        return
    # Where a parent is swapped for another, `reads_unknown_table` speaks of the new one.
    is_swapped = not {*run.old.parents} <= {*run.new.parents}
    parents = run.old.parents if is_swapped else run.new.parents
    fresh = {(uid, key) for uid, key in after.uses - before.uses if uid in parents}
    tables = context.comparison.tables
    unseen = {
        (uid, key)
        for uid, key in fresh
        if (shape := tables.of("head", uid)).is_open and key not in {*shape.by_key, *shape.ghosts}
    }
    if not unseen:
        return
    doubted = {key for uid, key in before.uses - after.uses if uid in run.new.parents}
    doubted.update(_ALIAS.findall((run.old.compiled_code or "").lower()))
    for uid in context.comparison.graph.ancestors([run.uid]) & context.runs.keys():
        added = context.runs[uid].diff.added.items()
        doubted.update(k for k, column in added if all(k != name for _, name in column.origins))
    for uid, key in sorted(unseen):
        is_old_parent = uid in run.old.parents
        if (is_old_parent and key in doubted) or (run.diff and has_moved(key, run)):
            message = f"Only a catalog can tell whether {context.name(uid)} has {quoted(key)}."
            yield from _may_lack(context, run, message)


def _may_lack(context: Context, run: NodeRun, message: str) -> Iterator[Entry]:
    """What would fail is the node, or those that inline it."""
    nodes, children = context.comparison.head.nodes, context.comparison.graph.children
    inliners = reachable([run.uid], lambda uid: children(uid) if nodes[uid].is_ephemeral else ())
    for uid in sorted({run.uid, *inliners}):
        if nodes[uid].resource_type != "analysis":
            yield from unchecked(uid, run.own_cause, "unknown_columns", message)


def _inlined(context: Context, run: NodeRun) -> list[NodeRun]:
    found: dict[str, NodeRun] = {}
    waiting = list(run.new.parents)
    while waiting:
        node = context.comparison.head.nodes.get(waiting.pop())
        if node and node.is_ephemeral and node.unique_id not in found:
            waiting += node.parents
            if node.unique_id in context.runs:
                found[node.unique_id] = context.runs[node.unique_id]
    return list(found.values())


def union_of_old_order(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.misaligned:
        name = context.name(run.uid)
        message = f"{name} unions a `*` by position, and a full refresh will reorder its columns."
        fix = f"List the columns on each side of the union in {name}, before any full refresh."
        yield from findings("union_order", "at_risk", run.new, run.misaligned, message, fix)


def not_null_on_gaps(context: Context, run: NodeRun) -> Iterator[Entry]:
    test = run.new
    parent = context.runs.get(test.parents[0]) if test.test_name == "not_null" else None
    key = (test.tested_column or "").strip('`"').lower()
    if parent and key in parent.gains_nulls and is_strict(test):
        rows = "new" if key in parent.diff.removed else "existing"
        message = (
            f"{context.name(run.uid)} finds NULL in {quoted(key)} for the {rows} rows of "
            f"{context.name(parent.uid)}."
        )
        fix = "Remove the test." if rows == "new" else refresh_advice(parent.new)
        yield from findings("null_gap", "fails", test, parent.gains_nulls[key], message, fix, [key])


def reads_abandoned_column(context: Context, run: NodeRun) -> Iterator[Entry]:
    bound = run.running.get("head")
    for uid, key in sorted(bound.uses) if bound and run.new.resource_type != "test" else ():
        parent = context.runs.get(uid)
        if parent and key in parent.gains_nulls and key in parent.diff.removed:
            message = (
                f"{context.name(run.uid)} reads {quoted(key)}, which {context.name(uid)} no longer "
                "fills: it gets NULL for new rows"
            )
            message += ", and fails once that table is rebuilt." if can_refresh(parent.new) else "."
            fix = f"Stop reading {quoted(key)}, or keep it in {context.name(uid)}."
            causes = parent.gains_nulls[key]
            yield from findings("abandoned_column", "at_risk", run.new, causes, message, fix, [key])
