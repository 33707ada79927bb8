"""Rows that are loaded into an existing table as they come: by position, and with no cast."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, listed, quoted
from cost_pipeline.sql import types

SEED_SCHEMA_CHANGE = Rule(
    "seed_schema_change",
    "fails",
    "full_refresh",
    "A seed's header or values no longer fit its table.",
)
SEED_MISLOADED = Rule(
    "seed_misloaded",
    "diverges",
    "full_refresh",
    "A reordered header is loaded by position, or a seed's old type rounds its new values.",
)
SEED_NAMES_KEPT = Rule(
    "seed_names_kept",
    "note",
    "full_refresh",
    "A seed's renamed column keeps its old name. It warns if something still reads that name.",
)
INSERTED_BY_POSITION = Rule(
    "inserted_by_position",
    "diverges",
    "full_refresh",
    "A strategy that inserts by position puts values into the wrong columns.",
)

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


def misloaded_seed(context: Context, run: Forecast) -> Iterator[Entry]:
    diff = run.diff
    if (
        run.plan.mode == "reloaded"
        and run.outcome.is_loaded_by_position
        and (diff.added or diff.reordered)
    ):
        assert run.sql.before and run.sql.after
        name = context.name(run.uid)
        pairs = zip(run.sql.before.columns, run.sql.after.columns, strict=False)
        if all(
            old.key == new.key or (old.key in diff.removed and new.key in diff.added)
            for old, new in pairs
        ):
            # Each value lands where it did. A reader of a new name has a finding of its own.
            message = f"{name} keeps {listed(diff.removed)} in place of {listed(diff.added)}."
            if readers := _readers_of_old_names(context, run):
                message += f" A full refresh will break {listed(readers)}."
                fix = "Write the new names there, and deploy that with a full refresh of the seed."
                yield from SEED_NAMES_KEPT.findings(
                    run.new, run.own_cause, message, fix, remedy="edit_sql", severity="warning"
                )
            else:
                yield from SEED_NAMES_KEPT.findings(run.new, run.own_cause, message)
        else:
            message = f"{name} is loaded by position, so its values land in the wrong columns."
            yield from SEED_MISLOADED.findings(run.new, run.own_cause, message)


def _readers_of_old_names(context: Context, run: Forecast) -> list[str]:
    comparison, old_names = context.comparison, {(run.uid, key) for key in run.diff.removed}
    queries = ((uid, comparison.bound("head", uid)) for uid in comparison.graph.children(run.uid))
    return sorted(
        comparison.label(uid) for uid, query in queries if query and query.uses & old_names
    )


def misplaced_columns(context: Context, run: Forecast) -> Iterator[Entry]:
    """A table keeps its columns' order and takes new ones at its end, whatever the SQL says."""
    config = run.new.config
    by_position = run.plan.strategy.by_position
    when = " on clusters below DBR 18" * (by_position == "on_old_runtimes")
    if by_position == "never" or run.sql.after is None or run.outcome.is_refused:
        return
    diff, keys = run.diff, [column.key for column in run.sql.after.columns]
    is_inside = not diff.added.keys().isdisjoint(keys[: len(keys) - len(diff.added)])
    is_short = bool(diff.removed) and run.plan.removed == "ignored"
    if diff.reordered or is_inside or is_short or run.outcome.is_loaded_by_position:
        message = (
            f"The columns of {context.name(run.uid)} no longer line up with its table's, and "
            f"`{config.incremental_strategy}` inserts by position{when}."
        )
        fix = "Or keep their order, with new ones last."
        causes = run.blamed(*diff.added, *diff.removed)
        yield from INSERTED_BY_POSITION.findings(run.new, causes, message, fix)


def unfit_seed_values(context: Context, run: Forecast) -> Iterator[Entry]:
    """dbt infers a seed's types only when it creates the table."""
    old, new = run.old and run.old.seed, run.new.seed
    if (
        not (old and new and run.sql.before and run.plan.mode == "reloaded")
        or run.outcome.is_refused
    ):
        return
    name = context.name(run.uid)
    had = dict(zip(map(str.lower, old.columns), old.kinds, strict=True))
    for key, kind in zip(map(str.lower, new.columns), new.kinds, strict=True):
        if had.get(key, kind) == kind:
            continue
        stored = _KINDS.get(types.family(run.sql.before.by_key[key].type), had[key])
        if kind in _REFUSED.get(stored, ()):
            message = f"{name} now has {kind} in {quoted(key)}, which its table cannot take."
            yield from SEED_SCHEMA_CHANGE.findings(run.new, [run.uid], message, columns=[key])
        elif verb := _CUT_SHORT.get((stored, kind)):
            message = f"{name} keeps the old type of {quoted(key)}, which {verb} its new values."
            yield from SEED_MISLOADED.findings(run.new, [run.uid], message, columns=[key])
