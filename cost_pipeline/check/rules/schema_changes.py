"""Column changes that an existing table refuses, or that cost it data."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.table_after_run import (
    is_loaded_by_position,
    is_refused,
    refused_retypes,
)
from cost_pipeline.check.rules.context import Context, by_cause, findings, unchecked
from cost_pipeline.check.rules.rule import Entry, listed, quoted, refresh_advice
from cost_pipeline.sql import types


def refused_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    plan, diff, node = run.plan, run.diff, run.new
    if is_loaded_by_position(run):
        return
    recased = diff.recased if plan.keeps_history and plan.added != "ignored" else {}
    changes = (
        ("gains", diff.added if plan.added == "fails" else {}),
        ("loses", diff.removed if plan.removed == "fails" else {}),
        ("changes the type of", refused_retypes(run)),
        ("changes the letter case of", recased if context.dialect != "databricks" else {}),
    )
    for verb, columns in changes:
        for causes, keys in by_cause(run, columns):
            what = f"{context.name(run.uid)} {verb} {listed(keys)}"
            is_retype = verb == "changes the type of"
            if _catalog_disagrees(run, verb, keys) or (
                is_retype and _has_other_types(context, run, keys)
            ):
                message = f"{what}, but the catalog does not bear that out."
                yield from unchecked(run.uid, causes, "not_in_catalog", message)
                continue
            why, remedy = _refusal(context, run, verb)
            fix = f"{refresh_advice(node)}{remedy}"
            rule = "seed_schema_change" if plan.mode == "reloaded" else "schema_change_refused"
            yield from findings(rule, "fails", node, causes, f"{what}, {why}.", fix, keys)


def _refusal(context: Context, run: NodeRun, verb: str) -> tuple[str, str]:
    mode = run.new.config.on_schema_change
    if run.plan.mode == "reloaded":
        return "but dbt loads a seed into its existing table", ""
    if mode == "fail":
        return "and `on_schema_change` is `fail`", ""
    if verb != "loses":
        return "which the existing table cannot take", ""
    if mode == "sync_all_columns":
        remedy = " Or set `tblproperties: {delta.columnMapping.mode: name}` first."
        return "and Delta cannot drop a column without column mapping", remedy
    return "which dbt still writes to its table", " Or set `on_schema_change: sync_all_columns`."


def _catalog_disagrees(run: NodeRun, verb: str, keys: list[str]) -> bool:
    """dbt compares with the live table, and a catalog may be the only word we have on it."""
    assert run.before and run.after
    if run.stale_catalog and not (run.before.trusted and run.after.trusted):
        return True
    live = run.old and run.old.catalog and {c.name.lower() for c in run.old.catalog.columns}
    # Under `ignore`, a column that was added after the last full refresh never landed.
    return bool(live and verb == "loses" and run.plan.added == "ignored" and not live & {*keys})


def _has_other_types(context: Context, run: NodeRun, keys: list[str]) -> bool:
    """The table does not have the types that its old SQL is thought to give."""
    olds = {key: types.family(run.diff.retyped[key][0].type) for key in keys}
    return all(context.stored_type(run, key) not in (None, old) for key, old in olds.items())


def dropped_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    had_history = run.old and run.old.is_incremental and run.plan.mode in ("incremental", "rebuilt")
    if not had_history or run.plan.removed != "applied" or is_refused(run):
        return
    for causes, keys in by_cause(run, run.diff.removed):
        name = context.name(run.uid)
        if _catalog_disagrees(run, "drops", keys):
            message = f"{name} drops {listed(keys)}, but the catalog does not bear that out."
            yield from unchecked(run.uid, causes, "not_in_catalog", message)
            continue
        new_name = run.diff.likely_new_name(keys[0]) if len(keys) == 1 else None
        hint = f" It is likely renamed to {quoted(new_name)}." if new_name else ""
        message = f"{name} drops {listed(keys)} with the history stored there.{hint}"
        fix = f"Keep {listed(keys)}, or acknowledge {context.name(causes[0])} if that is meant."
        yield from findings("dropped_column", "drops", run.new, causes, message, fix, keys)


def unknown_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.plan.mode != "incremental" or is_refused(run):
        return
    is_said = any(context.runs[uid].doubt for uid in run.new.parents if uid in context.runs)
    if run.diff.unknown and (run.is_edited or not is_said):
        message = "A `*` over a table with unknown columns changes; a catalog would tell how."
        yield from unchecked(run.uid, run.own_cause, "unknown_columns", message)
    # Where the values drift anyway, the repair is the same whatever the type turns out to be.
    is_open_question = run.plan.retyped != "applied"
    unsure = [
        k for k in run.diff.maybe_retyped if run.plan.retyped != "ignored" or k not in run.drifted
    ]
    for causes, keys in by_cause(run, unsure if is_open_question else ()):
        message = f"The type of {listed(keys)} may change, which its table would not follow."
        yield from unchecked(run.uid, causes, "unknown_type", message)
