"""Tables that will build, but will no longer equal their own full refresh."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS
from cost_pipeline.check.next_run.node_run import ROWS, NodeRun
from cost_pipeline.check.next_run.plans import matches_on_key, strategy
from cost_pipeline.check.next_run.table_after_run import (
    columns_with_old_logic,
    columns_without_history,
    is_loaded_by_position,
    is_refused,
    keeps_old_rows,
    key_is_unbound,
    repeats_rows,
    stuck_types,
)
from cost_pipeline.check.rules.context import Context, by_cause, findings, is_strict
from cost_pipeline.check.rules.rule import Entry, listed, refresh_advice


def old_logic(context: Context, run: NodeRun) -> Iterator[Entry]:
    node, name, fix = run.new, context.name(run.uid), refresh_advice(run.new)
    blamed: set[str] = set()
    if run.plan.mode in ("incremental", "frozen") and not is_refused(run):
        changed = columns_with_old_logic(run) + [ROWS] * keeps_old_rows(run)
        for causes, keys in by_cause(run, changed):
            blamed.update(causes)
            columns = [key for key in keys if key not in (ROWS, UNKNOWN_COLUMNS)]
            if run.plan.mode == "frozen":
                rule, message = "query_not_deployed", f"{name} keeps the query that it has now."
            elif ROWS in keys:
                rule, columns = "logic_drift", []
                message = f"{name} would now hold other rows, but its history stays as it is."
            else:
                rule, what = "logic_drift", listed(columns) or "its columns"
                message = f"{name} keeps the old logic of {what} in its existing rows."
            yield from findings(rule, "diverges", node, causes, message, fix, columns)
    if node.config.materialized == "incremental" and not is_refused(run):
        is_shielded = _keeps_out_doubled_rows(run, context.dialect)
        inherited = (c for key, c in run.inherited_drift.items() if key != ROWS or not is_shielded)
        causes_left = set().union(*inherited) - blamed
        message = f"{name} is built from a table that needs a full refresh."
        yield from findings("inherited_drift", "diverges", node, causes_left, message, fix)


def _keeps_out_doubled_rows(run: NodeRun, dialect: str) -> bool:
    """Those that a parent inserts again. Any other change of rows is the node's own drift too."""
    config = run.new.config
    # DuckDB merges a repeated row once, where the others refuse it.
    is_merged = dialect == "duckdb" and config.unique_key and strategy(config, dialect) == "merge"
    return run.plan.mode == "incremental" and (
        run.reads_only_later_rows or bool(is_merged and not run.spans_rows)
    )


def stranded_columns(context: Context, run: NodeRun) -> Iterator[Entry]:
    plan, diff = run.plan, run.diff
    if plan.mode not in ("incremental", "frozen", "reloaded") or is_refused(run):
        return
    if is_loaded_by_position(run):
        return
    kinds = (
        ("column_never_lands", diff.added if plan.added == "ignored" else (), "never gets {}"),
        ("column_without_history", columns_without_history(run), "has NULL in {} for its old rows"),
        (
            "column_left_behind",
            diff.removed if plan.removed == "ignored" else (),
            "keeps {} unfilled",
        ),
        ("type_not_applied", stuck_types(run), "keeps the old type of {}"),
    )
    for rule, columns, phrase in kinds:
        for causes, keys in by_cause(run, columns):
            message = f"{context.name(run.uid)} {phrase.format(listed(keys))}."
            fix = refresh_advice(run.new)
            if rule == "column_never_lands" and plan.mode == "incremental":
                fix += " `on_schema_change: append_new_columns` would add it for new rows only."
            yield from findings(rule, "diverges", run.new, causes, message, fix, keys)


def duplicate_rows(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.plan.mode != "incremental" or run.old is None or is_refused(run):
        return
    node, name, dialect = run.new, context.name(run.uid), context.dialect
    old, new = run.old.config, node.config
    if key_is_unbound(run, dialect):
        keys = [new.unique_key[0].lower()]
        message = f"{name} loses its key {listed(keys)}, so DuckDB deletes all its existing rows."
        fix = "Update `unique_key` in its config, or keep the column."
        yield from findings("rows_deleted", "diverges", node, run.blamed(*keys), message, fix, keys)
    elif repeats_rows(run, dialect):
        message = f"{name} has neither a filter nor a key, so each run inserts every row again."
        fix = "Add an `is_incremental()` filter or a `unique_key`."
        yield from findings("duplicate_rows", "diverges", node, run.own_cause, message, fix)
        for test in map(
            context.comparison.head.nodes.__getitem__, context.comparison.graph.children(run.uid)
        ):
            if test.test_name == "unique" and is_strict(test):
                message = (
                    f"{context.name(test.unique_id)} finds the rows that {name} inserts again."
                )
                yield from findings("duplicate_key", "fails", test, run.own_cause, message, fix)
    elif matches_on_key(old, dialect) and not matches_on_key(new, dialect):
        if not run.rewrites_all_rows and not run.reads_only_later_rows:
            message = f"{name} no longer matches on a key, so rows that it reads again are doubled."
            fix = "Keep its `unique_key`."
            yield from findings("duplicate_rows", "diverges", node, run.own_cause, message, fix)
    elif matches_on_key(old, dialect) and not _keys(old.unique_key) <= _keys(new.unique_key):
        if not (_is_renamed_key(run) or _keys_share_a_unique_part(run)):
            message = f"{name} matches on another key than its existing rows were written with."
            fix = refresh_advice(node)
            yield from findings("key_changed", "diverges", node, run.own_cause, message, fix)
    elif run.filter_changed and not matches_on_key(new, dialect) and not run.reads_only_later_rows:
        if new.incremental_strategy not in ("insert_overwrite", "microbatch", "replace_where"):
            message = f"{name} has no key and a new filter, so it can insert a row a second time."
            fix = "Add a `unique_key`, or read only rows later than the table's last."
            yield from findings("duplicate_rows", "diverges", node, run.own_cause, message, fix)


def _keys(names: tuple[str, ...]) -> set[str]:
    return {name.strip('`"').lower() for name in names}


def _is_renamed_key(run: NodeRun) -> bool:
    """The key's column came or went, which has a finding of its own."""
    return bool(_keys(run.new.config.unique_key) & run.diff.added.keys())


def _keys_share_a_unique_part(run: NodeRun) -> bool:
    """The columns that both keys have already tell the rows apart."""
    assert run.old
    shared = _keys(run.old.config.unique_key) & _keys(run.new.config.unique_key)
    if run.after is None:
        return False
    values = {column.value for key in shared if (column := run.after.find(key))}
    return any(key <= values for key in run.after.keys)


def snapshot_changes(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.plan.mode != "snapshot" or run.old is None:
        return
    node, name, diff = run.new, context.name(run.uid), run.diff
    if _keys(run.old.config.unique_key) != _keys(node.config.unique_key):
        message = f"{name} has a new `unique_key`, so new rows no longer match its history."
        fix = refresh_advice(node)
        yield from findings("key_changed", "diverges", node, run.own_cause, message, fix)
    checks_all = node.config.check_cols == ("all",)
    for causes, keys in by_cause(run, diff.added if checks_all else ()):
        message = f"{name} checks all columns, so {listed(keys)} gives every row a new version."
        fix = "List the columns in `check_cols` to avoid that."
        yield from findings("snapshot_versions", "note", node, causes, message, fix, keys)
    for causes, keys in by_cause(run, diff.removed):
        message = f"{name} keeps {listed(keys)}, with NULL in new versions."
        yield from findings("snapshot_column_kept", "note", node, causes, message, "", keys)
    for causes, keys in by_cause(run, diff.revalued.keys() - {UNKNOWN_COLUMNS}):
        message = f"{name} records {listed(sorted(keys))} by new logic from now on."
        yield from findings("snapshot_logic", "note", node, causes, message, "", sorted(keys))
