"""Snapshots, which dbt never rebuilds: a change only affects the versions written from now on."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.stored_table import keys_of
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.rule import Entry, Rule, listed
from cost_pipeline.check.rules.stored_rows import KEY_CHANGED

SNAPSHOT_VERSIONS = Rule(
    "snapshot_versions",
    "note",
    "edit_config",
    "A snapshot checks all columns, so a new one gives every row a new version.",
)
SNAPSHOT_COLUMN_KEPT = Rule(
    "snapshot_column_kept", "note", None, "A snapshot keeps a removed column, NULL from now on."
)
SNAPSHOT_LOGIC = Rule("snapshot_logic", "note", None, "A snapshot records a column by new logic.")


def snapshot_changes(context: Context, run: Forecast) -> Iterator[Entry]:
    if run.plan.mode != "snapshot" or run.old is None:
        return
    node, name, diff = run.new, context.name(run.uid), run.diff
    if keys_of(run.old.config.unique_key) != keys_of(node.config.unique_key):
        message = f"{name} has a new `unique_key`, so new rows no longer match its history."
        yield from KEY_CHANGED.findings(node, run.own_cause, message)
    for cause, keys in by_cause(run, diff.added if node.config.check_cols == ("all",) else ()):
        message = f"{name} checks all columns, so {listed(keys)} gives every row a new version."
        fix = "List the columns in `check_cols` to avoid that."
        yield from SNAPSHOT_VERSIONS.findings(node, [cause], message, fix, keys)
    for cause, keys in by_cause(run, diff.removed):
        message = f"{name} keeps {listed(keys)}, with NULL in new versions."
        yield from SNAPSHOT_COLUMN_KEPT.findings(node, [cause], message, columns=keys)
    for cause, keys in by_cause(run, sorted(diff.revalued.keys() - {UNKNOWN_COLUMNS})):
        message = f"{name} records {listed(keys)} by new logic from now on."
        yield from SNAPSHOT_LOGIC.findings(node, [cause], message, columns=keys)
