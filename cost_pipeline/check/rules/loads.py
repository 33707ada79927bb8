"""Rows that are loaded into an existing table as they come: by position, and with no cast."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.plans import INSERTED_WHOLE
from cost_pipeline.check.next_run.table_after_run import is_loaded_by_position, is_refused
from cost_pipeline.check.rules.context import Context, findings
from cost_pipeline.check.rules.rule import Entry, listed, quoted, refresh_advice
from cost_pipeline.sql import types

_KINDS = {
    **dict.fromkeys(types.INTEGERS, "whole"),
    **dict.fromkeys(("DECIMAL", "DOUBLE", "FLOAT"), "number"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ"), "timestamp"),
    "DATE": "date",
    "BOOLEAN": "boolean",
    "TEXT": "text",
}
_CUT_SHORT = {("whole", "number"): "rounds", ("date", "timestamp"): "drops the time from"}
_REFUSED = {
    "whole": ("text", "date", "timestamp"),
    "number": ("text", "date", "timestamp"),
    "boolean": ("date", "timestamp"),
}
"""By a column's kind. Dates and booleans have too many spellings to rule out text."""


def misloaded_seed(context: Context, run: NodeRun) -> Iterator[Entry]:
    diff = run.diff
    if is_loaded_by_position(run) and (diff.added or diff.reordered):
        assert run.before and run.after
        name, fix = context.name(run.uid), refresh_advice(run.new)
        pairs = zip(run.before.columns, run.after.columns, strict=False)
        if all(
            old.key == new.key or (old.key in diff.removed and new.key in diff.added)
            for old, new in pairs
        ):
            # Each value lands where it did. A reader of a new name has a finding of its own.
            message = f"{name} keeps {listed(diff.removed)} in place of {listed(diff.added)}."
            yield from findings("seed_names_kept", "note", run.new, run.own_cause, message, fix)
        else:
            message = f"{name} is loaded by position, so its values land in the wrong columns."
            yield from findings("seed_misloaded", "diverges", run.new, run.own_cause, message, fix)


def misplaced_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    """A table keeps its columns' order and takes new ones at its end, whatever the SQL says."""
    config = run.new.config
    is_whole = context.dialect == "databricks" and config.incremental_strategy in INSERTED_WHOLE
    if not (is_whole and run.plan.mode == "incremental" and run.after) or is_refused(run):
        return
    diff, keys = run.diff, [column.key for column in run.after.columns]
    is_inside = not diff.added.keys().isdisjoint(keys[: len(keys) - len(diff.added)])
    is_short = bool(diff.removed) and run.plan.removed == "ignored"
    if diff.reordered or is_inside or is_short:
        message = (
            f"The columns of {context.name(run.uid)} no longer line up with its table's, and "
            f"`{config.incremental_strategy}` inserts by position on clusters below DBR 18."
        )
        fix = f"{refresh_advice(run.new)} Or keep their order, with new ones last."
        causes = run.blamed(*diff.added, *diff.removed)
        yield from findings("inserted_by_position", "diverges", run.new, causes, message, fix)


def unfit_seed_values(context: Context, run: NodeRun) -> Iterator[Entry]:
    """dbt infers a seed's types only when it creates the table."""
    old, new = run.old and run.old.seed, run.new.seed
    if not (old and new and run.before and run.plan.mode == "reloaded") or is_refused(run):
        return
    name, fix = context.name(run.uid), refresh_advice(run.new)
    had = dict(zip(map(str.lower, old.columns), old.kinds, strict=True))
    for key, kind in zip(map(str.lower, new.columns), new.kinds, strict=True):
        if had.get(key, kind) == kind:
            continue
        stored = _KINDS.get(types.family(run.before.by_key[key].type), had[key])
        if kind in _REFUSED.get(stored, ()):
            message = f"{name} now has {kind} in {quoted(key)}, which its table cannot take."
            yield from findings(
                "seed_schema_change", "fails", run.new, [run.uid], message, fix, [key]
            )
        elif verb := _CUT_SHORT.get((stored, kind)):
            message = f"{name} keeps the old type of {quoted(key)}, which {verb} its new values."
            yield from findings(
                "seed_misloaded", "diverges", run.new, [run.uid], message, fix, [key]
            )
