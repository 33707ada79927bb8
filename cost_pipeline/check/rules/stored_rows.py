"""A change of filter, key or strategy that doubles or deletes an incremental table's rows."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.stored_table import keys_of
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, has_history, listed

ROWS_DELETED = Rule(
    "rows_deleted",
    "drops",
    "edit_config",
    "A run deletes stored rows that it does not write again.",
)
HISTORY_REBUILT = Rule(
    "history_rebuilt",
    "at_risk",
    "keep_or_acknowledge",
    "An incremental table becomes a view or is rebuilt whole, without any rows that its sources "
    "no longer hold.",
)
DUPLICATE_ROWS = Rule(
    "duplicate_rows", "diverges", "edit_config", "A lost or changed filter or key doubles rows."
)
DUPLICATE_KEY = Rule(
    "duplicate_key", "fails", "edit_config", "A `unique` test meets rows that are inserted again."
)
KEY_CHANGED = Rule(
    "key_changed", "diverges", "full_refresh", "New rows are matched on another `unique_key`."
)


def deleted_rows(context: Context, forecast: Forecast) -> Iterator[Entry]:
    if not (forecast.old and forecast.plan.mode == "incremental"):
        return
    name, increment = context.name(forecast.uid), forecast.increment
    did_overwrite = context.adapter.strategy(forecast.old.config).keeps_only_new_rows
    if forecast.outcome.loses_key and not forecast.outcome.is_refused:
        keys = [forecast.new.config.unique_key[0].lower()]
        message = (
            f"{name} loses its key {listed(keys)}, so its DELETE matches all its existing rows."
        )
        fix = "Update `unique_key` in its config, or keep the column."
        yield from ROWS_DELETED.findings(forecast.new, forecast.blamed(*keys), message, fix)
    elif forecast.plan.strategy.keeps_only_new_rows and increment.is_filtered:
        if not (did_overwrite and increment.was_filtered):
            message = f"{name} replaces its whole table with only the new rows."
            fix = "Use a plain `merge`, or take out the `is_incremental()` filter."
            yield from ROWS_DELETED.findings(forecast.new, forecast.own_cause, message, fix)
    elif (
        forecast.plan.strategy.keeps_only_new_rows
        and has_history(forecast.old)
        and not did_overwrite
    ):
        message = (
            f"{name} now replaces its whole table, so rows that its query no longer gives are lost."
        )
        fix = "Keep a copy of the table if its query does not give all history."
        yield from HISTORY_REBUILT.findings(forecast.new, forecast.own_cause, message, fix)


def doubled_rows(context: Context, forecast: Forecast) -> Iterator[Entry]:
    outcome, increment = forecast.outcome, forecast.increment
    if (
        not (forecast.old and forecast.plan.mode == "incremental")
        or outcome.is_refused
        or outcome.loses_key
    ):
        return
    node, name, causes = forecast.new, context.name(forecast.uid), forecast.own_cause
    replaced = context.adapter.strategy(forecast.old.config).replaces
    had_key = replaced == "key"
    replaces = forecast.plan.strategy.replaces
    if outcome.repeats_rows:
        message = f"{name} has neither a filter nor a key, so each run inserts every row again."
        fix = "Add an `is_incremental()` filter or a `unique_key`."
        yield from DUPLICATE_ROWS.findings(node, causes, message, fix)
        for test in context.strict_tests(forecast.uid, "unique"):
            message = f"{context.name(test.unique_id)} finds the rows that {name} inserts again."
            yield from DUPLICATE_KEY.findings(test, causes, message, fix)
    elif had_key and replaces != "key":
        if replaces == "nothing" and not increment.reads_only_later_rows:
            message = f"{name} no longer matches on a key, so rows that it reads again are doubled."
            yield from DUPLICATE_ROWS.findings(node, causes, message, "Keep its `unique_key`.")
    elif had_key:
        if _key_matches_other_rows(forecast):
            message = f"{name} matches on another key than its existing rows were written with."
            yield from KEY_CHANGED.findings(node, causes, message)
    elif replaces != "nothing" or increment.reads_only_later_rows:
        return
    elif replaced != "nothing" and forecast.old.is_incremental:
        message = f"{name} now only inserts, so the rows that it reads again are doubled."
        fix = "Keep its strategy and that strategy's settings, or add a `unique_key`."
        yield from DUPLICATE_ROWS.findings(node, causes, message, fix)
    elif increment.filter_changed:
        message = f"{name} has no key and a new filter, so it can insert a row a second time."
        fix = "Add a `unique_key`, or read only rows later than the table's last."
        yield from DUPLICATE_ROWS.findings(node, causes, message, fix)


def _key_matches_other_rows(forecast: Forecast) -> bool:
    assert forecast.old
    old, new = keys_of(forecast.old.config.unique_key), keys_of(forecast.new.config.unique_key)
    # A key whose column is renamed has a finding of its own.
    if old <= new or new & forecast.diff.added.keys():
        return False
    if (shape := forecast.sql.after) is None:
        return True
    # It is harmless if the columns that both keys have already tell the rows apart.
    shared = {column.value for key in old & new if (column := shape.find(key))}
    return not any(key <= shared for key in shape.keys)
