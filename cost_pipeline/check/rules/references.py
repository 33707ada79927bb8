"""SQL, or a config, that names a column which will not be there."""

from collections.abc import Iterator

from cost_pipeline.check.plans import matches_on_key, strategy
from cost_pipeline.check.rules.context import (
    Context,
    Entry,
    findings,
    is_strict,
    listed,
    quoted,
    refresh_advice,
    unchecked,
)
from cost_pipeline.check.runs import NodeRun
from cost_pipeline.check.stored import key_is_unbound
from cost_pipeline.sql.shapes import Fault, Shape

_PARTITIONED = ("bigquery", "databricks", "snowflake")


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
        if not certain:
            what = f"Its use of {listed(names)}" if all(names) else "Its union"
            message = f"{what} fails, unless the known columns are out of date or incomplete."
            yield from unchecked(run.uid, [cause], "not_in_catalog", message)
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
        return f"{subject} reads {names}, which {where}.", f"Correct the name in {place}."
    origin = context.name(cause)
    if len(faults) == 1 and (new_name := context.rename_hint(cause, faults[0].name)):
        message = f"{subject} reads {names}, which {origin} likely renamed to {quoted(new_name)}."
        return message, f"Use {quoted(new_name)} in {place}, or keep {names} in {origin}."
    message = f"{subject} reads {names}, which {origin} no longer provides."
    return message, f"Keep {names} in {origin}, or stop reading it in {place}."


def reads_unknown_table(context: Context, run: NodeRun) -> Iterator[Entry]:
    """The node is pointed at another parent, and nothing tells which columns that one has."""
    bound = run.running.get("head")
    if not (bound and run.old and set(run.old.parents) - set(run.new.parents)):
        return
    for uid in sorted(set(run.new.parents) - set(run.old.parents)):
        shape = context.comparison.tables.of("head", uid)
        if unseen := sorted(k for u, k in bound.uses if u == uid and k not in shape.by_key):
            if shape.is_open and (run.diff.revalued or run.diff.rows_changed):
                message = (
                    f"Only a catalog can tell whether {context.name(uid)} has {listed(unseen)}."
                )
                yield from unchecked(run.uid, run.own_cause, "unknown_columns", message)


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


def columns_named_in_config(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.after is None or run.new.relation is None or key_is_unbound(run, context.dialect):
        return
    old_settings = _settings(context, run, "base")
    for setting, expressions in _settings(context, run, "head").items():
        # dbt's own statement names these in the stored table as well as in the new rows.
        never_land = run.diff.added.keys() if run.plan.added == "ignored" else set()
        missing = _missing_columns(context, expressions, run.after, set(never_land))
        if run.before:
            missing -= _missing_columns(context, old_settings.get(setting, ()), run.before, set())
        if not missing:
            continue
        names = sorted(missing)
        if not run.after.trusted and not missing & run.diff.keys:
            message = f"The catalog does not list {listed(names)}, which `{setting}` names."
            yield from unchecked(run.uid, run.own_cause, "not_in_catalog", message)
            continue
        message = f"`{setting}` of {context.name(run.uid)} names {listed(names)}, which it lacks."
        fix = f"Update `{setting}` in its config, or keep the column."
        if missing <= never_land:
            message = message.replace("it lacks", "never lands in its table")
            fix = refresh_advice(run.new)
        yield from findings(
            "config_column", "fails", run.new, run.blamed(*names), message, fix, names
        )
    yield from _event_time_of_parents(context, run)


def _settings(context: Context, run: NodeRun, side: str) -> dict[str, tuple[str, ...]]:
    node = run.new if side == "head" else run.old
    if node is None:
        return {}
    config, dialect, found = node.config, context.dialect, {}
    if dialect in _PARTITIONED and config.materialized not in ("view", "ephemeral"):
        found["cluster_by"] = tuple(name for name in config.cluster_by if name.lower() != "auto")
        found["partition_by"] = config.partition_by if dialect != "snowflake" else ()
    if node.resource_type == "snapshot":
        found["unique_key"] = config.unique_key
        found["updated_at"] = (config.updated_at,) if config.updated_at else ()
        is_listed = config.snapshot_strategy == "check" and config.check_cols != ("all",)
        found["check_cols"] = config.check_cols if is_listed else ()
    elif node.is_incremental:
        # A key that is wrong from the start fails on the second run, not on the first.
        found["unique_key"] = config.unique_key if matches_on_key(config, dialect) else ()
        found["incremental_predicates"] = config.incremental_predicates
        if strategy(config, dialect) == "merge":
            found["merge_update_columns"] = config.merge_update_columns
        if config.incremental_strategy == "microbatch" and config.event_time:
            found["event_time"] = (config.event_time,)
    return found


def _missing_columns(
    context: Context, expressions: tuple[str, ...], shape: Shape, also_missing: set[str]
) -> set[str]:
    named = {key for text in expressions for key in context.comparison.queries.names_in(text)}
    return {key for key in named if key in also_missing or not shape.find(key)}


def _event_time_of_parents(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.new.config.incremental_strategy != "microbatch":
        return
    for parent in (context.runs[uid] for uid in run.new.parents if uid in context.runs):
        key = (parent.new.config.event_time or "").lower()
        if key in parent.table.removed:
            owner = context.name(parent.uid)
            message = f"{context.name(run.uid)} batches {owner} by {quoted(key)}, which is gone."
            fix = f"Update `event_time` in the config of {owner}."
            yield from findings(
                "config_column", "fails", run.new, parent.blamed(key), message, fix, [key]
            )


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
                "fills: it gets NULL for new rows, and fails once that table is rebuilt."
            )
            fix = f"Stop reading {quoted(key)}, or keep it in {context.name(uid)}."
            causes = parent.gains_nulls[key]
            yield from findings("abandoned_column", "at_risk", run.new, causes, message, fix, [key])
