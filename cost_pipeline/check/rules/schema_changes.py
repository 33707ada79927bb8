"""Column changes that an existing table refuses, or that cost it data."""

from collections.abc import Callable, Iterable, Iterator

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.loads import SEED_SCHEMA_CHANGE
from cost_pipeline.check.rules.reasons import NOT_IN_CATALOG, UNKNOWN_COLUMNS, UNKNOWN_TYPE
from cost_pipeline.check.rules.rule import Entry, Rule, listed, quoted
from cost_pipeline.sql import types

SCHEMA_CHANGE_REFUSED = Rule(
    "schema_change_refused",
    "fails",
    "full_refresh",
    "An incremental table or a snapshot cannot take the change of columns.",
)
DROPPED_COLUMN = Rule(
    "dropped_column", "drops", "keep_or_acknowledge", "A column goes, with its stored history."
)


def refused_columns(context: Context, run: Forecast) -> Iterator[Entry]:
    plan, outcome, mode = run.plan, run.outcome, run.new.config.on_schema_change

    def refused(
        verb: str,
        columns: Iterable[str],
        why: str = "which the existing table cannot take",
        fix: str = "",
        is_unsure: Callable[[list[str]], bool] = lambda _: False,
    ) -> Iterator[Entry]:
        rule = SCHEMA_CHANGE_REFUSED
        if plan.mode == "reloaded":
            rule, why, fix = SEED_SCHEMA_CHANGE, "but dbt loads a seed into its existing table", ""
        elif mode == "fail":
            why, fix = "and `on_schema_change` is `fail`", ""
        for cause, keys in by_cause(run, columns):
            what = f"{context.name(run.uid)} {verb} {listed(keys)}"
            if _rests_on_wrong_catalog(run) or is_unsure(keys):
                message = f"{what}, but the catalog does not bear that out."
                yield NOT_IN_CATALOG.entry(run.uid, message, cause)
            else:
                yield from rule.findings(run.new, [cause], f"{what}, {why}.", fix, keys)

    if mode == "sync_all_columns":
        why = "and Delta cannot drop a column without column mapping"
        fix = "Or set `tblproperties: {delta.columnMapping.mode: name}` first."
    else:
        why, fix = (
            "which dbt still writes to its table",
            "Or set `on_schema_change: sync_all_columns`.",
        )
    yield from refused("gains", outcome.refused_added)
    yield from refused("loses", outcome.refused_removed, why, fix, lambda k: _never_landed(run, k))
    yield from refused(
        "changes the type of",
        outcome.refused_retyped,
        is_unsure=lambda keys: _has_other_types(context, run, keys),
    )
    if plan.keeps_history and plan.added != "ignored" and context.adapter.recased_column == "fails":
        yield from refused("changes the letter case of", run.diff.recased)


def _rests_on_wrong_catalog(run: Forecast) -> bool:
    before, after = run.sql.before, run.sql.after
    assert before and after
    return run.sql.contradicts_catalog and not (before.trusted and after.trusted)


def _never_landed(run: Forecast, keys: list[str]) -> bool:
    """Under `ignore`, a column that was added after the last full refresh is not in the table."""
    stored = run.old and run.old.catalog and {c.name.lower() for c in run.old.catalog.columns}
    return bool(stored and run.plan.added == "ignored" and stored.isdisjoint(keys))


def _has_other_types(context: Context, run: Forecast, keys: list[str]) -> bool:
    """The table does not have the types that its old SQL is thought to give."""
    olds = {key: types.family(run.diff.retyped[key][0].type) for key in keys}
    return all(context.stored_type(run, key) not in (None, old) for key, old in olds.items())


def dropped_columns(context: Context, run: Forecast) -> Iterator[Entry]:
    had_history = run.old and run.old.is_incremental and run.plan.mode in ("incremental", "rebuilt")
    if not had_history or run.plan.removed != "applied" or run.outcome.is_refused:
        return
    for cause, keys in by_cause(run, run.diff.removed):
        drops = f"{context.name(run.uid)} drops {listed(keys)}"
        if _rests_on_wrong_catalog(run):
            message = f"{drops}, but the catalog does not bear that out."
            yield NOT_IN_CATALOG.entry(run.uid, message, cause)
            continue
        new_name = run.diff.likely_new_name(keys[0]) if len(keys) == 1 else None
        hint = f" It is likely renamed to {quoted(new_name)}." if new_name else ""
        message = f"{drops} with the history stored there.{hint}"
        fix = f"Keep {listed(keys)}, or acknowledge {context.name(cause)} if that is meant."
        yield from DROPPED_COLUMN.findings(run.new, [cause], message, fix, keys)


def unknown_schema_changes(context: Context, run: Forecast) -> Iterator[Entry]:
    plan = run.plan
    if plan.mode != "incremental" or run.outcome.is_refused:
        return
    is_said_of_parent = any(parent.sql.doubt for parent in run.inputs)
    if run.diff.unknown and (run.is_edited or not is_said_of_parent):
        message = "A `*` over a table with unknown columns changes; a catalog would tell how."
        yield from UNKNOWN_COLUMNS.entries(run.uid, run.own_cause, message)
    unsure = list(run.diff.maybe_retyped)
    if not (plan.retyped == "fails" or plan.casts.is_strict):
        # Where the values drift anyway, the repair is the same whatever the type turns out to be.
        unsure = [k for k in unsure if plan.retyped == "ignored" and k not in run.drift.columns]
    for cause, keys in by_cause(run, unsure):
        message = f"The type of {listed(keys)} may change, which its table would not follow."
        yield UNKNOWN_TYPE.entry(run.uid, message, cause)
