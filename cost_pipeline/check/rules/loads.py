"""Rules for data that dbt inserts into an existing table by column position or with no cast: seeds,
and some incremental strategies. The values can end up in the wrong column, or be refused."""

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
"""For each kind of stored column, the kinds of seed value that it cannot take. What we classify as
text may be a date or a boolean in another spelling, so text is not listed for those."""


def misloaded_seed(context: Context, forecast: Forecast) -> Iterator[Entry]:
    diff = forecast.diff
    if (
        forecast.plan.mode == "reloaded"
        and forecast.outcome.is_loaded_by_position
        and (diff.added or diff.reordered)
    ):
        assert forecast.sql.before and forecast.sql.after
        name = context.name(forecast.uid)
        pairs = zip(forecast.sql.before.columns, forecast.sql.after.columns, strict=False)
        if all(
            old.key == new.key or (old.key in diff.removed and new.key in diff.added)
            for old, new in pairs
        ):
            # Each value lands where it did. A reader of a new name has a finding of its own.
            message = f"{name} keeps {listed(diff.removed)} in place of {listed(diff.added)}."
            if readers := _readers_of_old_names(context, forecast):
                message += f" A full refresh will break {listed(readers)}."
                fix = "Write the new names there, and deploy that with a full refresh of the seed."
                yield from SEED_NAMES_KEPT.findings(
                    forecast.new,
                    forecast.own_cause,
                    message,
                    fix,
                    remedy="edit_sql",
                    severity="warning",
                )
            else:
                yield from SEED_NAMES_KEPT.findings(forecast.new, forecast.own_cause, message)
        else:
            message = f"{name} is loaded by position, so its values land in the wrong columns."
            yield from SEED_MISLOADED.findings(forecast.new, forecast.own_cause, message)


def _readers_of_old_names(context: Context, forecast: Forecast) -> list[str]:
    comparison, old_names = (
        context.comparison,
        {(forecast.uid, key) for key in forecast.diff.removed},
    )
    queries = (
        (uid, comparison.bound("head", uid)) for uid in comparison.graph.children(forecast.uid)
    )
    return sorted(
        comparison.label(uid) for uid, query in queries if query and query.uses & old_names
    )


def misplaced_columns(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """A strategy that inserts by position no longer lines up with its table, which keeps its old
    column order and adds new columns at the end."""
    config = forecast.new.config
    by_position = forecast.plan.strategy.by_position
    when = " on clusters below DBR 18" * (by_position == "on_old_runtimes")
    if by_position == "never" or forecast.sql.after is None or forecast.outcome.is_refused:
        return
    diff, keys = forecast.diff, [column.key for column in forecast.sql.after.columns]
    is_inside = not diff.added.keys().isdisjoint(keys[: len(keys) - len(diff.added)])
    is_short = bool(diff.removed) and forecast.plan.removed == "ignored"
    if diff.reordered or is_inside or is_short or forecast.outcome.is_loaded_by_position:
        message = (
            f"The columns of {context.name(forecast.uid)} no longer line up with its table's, and "
            f"`{config.incremental_strategy}` inserts by position{when}."
        )
        fix = "Or keep their order, with new ones last."
        causes = forecast.blamed(*diff.added, *diff.removed)
        yield from INSERTED_BY_POSITION.findings(forecast.new, causes, message, fix)


def unfit_seed_values(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """dbt infers a seed's types only when it creates the table."""
    old, new = forecast.old and forecast.old.seed, forecast.new.seed
    if (
        not (old and new and forecast.sql.before and forecast.plan.mode == "reloaded")
        or forecast.outcome.is_refused
    ):
        return
    name = context.name(forecast.uid)
    had = dict(zip(map(str.lower, old.columns), old.kinds, strict=True))
    for key, kind in zip(map(str.lower, new.columns), new.kinds, strict=True):
        if had.get(key, kind) == kind:
            continue
        stored = _KINDS.get(types.family(forecast.sql.before.by_key[key].type), had[key])
        if kind in _REFUSED.get(stored, ()):
            message = f"{name} now has {kind} in {quoted(key)}, which its table cannot take."
            yield from SEED_SCHEMA_CHANGE.findings(
                forecast.new, [forecast.uid], message, columns=[key]
            )
        elif verb := _CUT_SHORT.get((stored, kind)):
            message = f"{name} keeps the old type of {quoted(key)}, which {verb} its new values."
            yield from SEED_MISLOADED.findings(forecast.new, [forecast.uid], message, columns=[key])
