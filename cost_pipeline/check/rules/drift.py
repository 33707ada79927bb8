"""Tables that will build, but will no longer equal their own full refresh, and their readers."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS
from cost_pipeline.check.next_run.forecast import ROWS, Forecast
from cost_pipeline.check.rules.context import Context, by_cause, is_strict
from cost_pipeline.check.rules.rule import (
    Entry,
    Rule,
    can_refresh,
    listed,
    quoted,
    refresh_advice,
)

LOGIC_DRIFT = Rule(
    "logic_drift",
    "diverges",
    "full_refresh",
    "Existing rows keep old logic, the model's own or that of a column it reads.",
)
INHERITED_DRIFT = Rule(
    "inherited_drift", "diverges", "full_refresh", "The table is built from one that drifts."
)
QUERY_NOT_DEPLOYED = Rule(
    "query_not_deployed",
    "diverges",
    "full_refresh",
    "A materialized view or a dynamic table keeps its old query.",
)
COLUMN_NEVER_LANDS = Rule(
    "column_never_lands", "diverges", "full_refresh", "A new column is never added to the table."
)
COLUMN_WITHOUT_HISTORY = Rule(
    "column_without_history", "diverges", "full_refresh", "A new column is NULL in the old rows."
)
COLUMN_LEFT_BEHIND = Rule(
    "column_left_behind", "diverges", "full_refresh", "A removed column stays, NULL in new rows."
)
TYPE_NOT_APPLIED = Rule(
    "type_not_applied", "diverges", "full_refresh", "A column keeps its old type."
)
NULL_GAP = Rule(
    "null_gap",
    "fails",
    "refresh_parent",
    "A `not_null` test meets a column that has no history, or is no longer filled.",
)
ABANDONED_COLUMN = Rule(
    "abandoned_column", "at_risk", "edit_sql", "A model reads a column that is no longer filled."
)
UNION_ORDER = Rule(
    "union_order",
    "at_risk",
    "edit_sql",
    "A union fits an incremental table's old order of columns, which a full refresh will change.",
)

ABOUT_HISTORY = frozenset(
    rule.code for rule in (LOGIC_DRIFT, INHERITED_DRIFT, COLUMN_WITHOUT_HISTORY, COLUMN_LEFT_BEHIND)
)
"""The rules that become notes for a model in the policy's `forward_only`, whose owners accept that
old rows keep old logic."""


def old_logic(context: Context, forecast: Forecast) -> Iterator[Entry]:
    node, name, outcome = forecast.new, context.name(forecast.uid), forecast.outcome
    if outcome.is_refused:
        return
    reported: set[str] = set()
    if forecast.plan.mode in ("incremental", "frozen"):
        changed = [*outcome.old_logic, *[ROWS] * outcome.keeps_old_rows]
        for cause, keys in by_cause(forecast, changed, of_values=True):
            reported.add(cause)
            rule = QUERY_NOT_DEPLOYED if forecast.plan.mode == "frozen" else LOGIC_DRIFT
            columns = [] if ROWS in keys else [key for key in keys if key != UNKNOWN_COLUMNS]
            if rule is QUERY_NOT_DEPLOYED:
                message = f"{name} keeps the query that it has now: dbt does not deploy a new one."
            elif ROWS in keys:
                why = _why_other_rows(context, forecast, cause)
                message = (
                    f"{name} would now hold other rows, as {why}, but its history stays as it is."
                )
            else:
                by = f", which {context.name(cause)} changes," * (cause != forecast.uid)
                what = listed(columns) or "its columns"
                message = f"{name} keeps the old logic of {what}{by} in its existing rows."
            yield from rule.findings(node, [cause], message, columns=columns)
    if node.config.materialized == "incremental":
        yield from _inherited(context, forecast, reported)


def _why_other_rows(context: Context, forecast: Forecast, cause: str) -> str:
    if cause == forecast.uid:
        return "its own filters, joins or grouping change"
    edited, origins = (
        context.forecasts.get(cause),
        forecast.sql.after.rows.origins if forecast.sql.after else (),
    )
    deciding = sorted(
        {
            key
            for parent in forecast.inputs
            for uid, key in origins
            if uid == parent.uid and cause in parent.blame.columns.get(key, ())
        }
    )
    if deciding and not (edited and edited.diff.rows_changed):
        return f"they depend on {listed(deciding)}, which the edit to {context.name(cause)} changes"
    return f"{context.name(cause)} changes which rows reach it"


def _inherited(context: Context, forecast: Forecast, reported: set[str]) -> Iterator[Entry]:
    by_edit: dict[str, list[str]] = {}
    for key, causes in forecast.drift.inherited.items():
        for cause in (
            causes - reported if key != ROWS or not _keeps_out_doubled_rows(forecast) else ()
        ):
            by_edit.setdefault(cause, []).append(key)
    for cause, keys in sorted(by_edit.items()):
        columns = [] if ROWS in keys else sorted(keys)
        parents = [
            p.new.label
            for p in forecast.inputs
            if any(cause in c for c in p.drift.columns.values())
        ]
        message = (
            f"{context.name(forecast.uid)} takes {listed(columns) or 'its rows'} from "
            f"{listed(parents) or 'a table'}, where the edit to {context.name(cause)} needs a "
            "full refresh."
        )
        yield from INHERITED_DRIFT.findings(forecast.new, [cause], message, columns=columns)


def _keeps_out_doubled_rows(forecast: Forecast) -> bool:
    """Rows that a parent inserts a second time do not reach this table twice."""
    strategy = forecast.plan.strategy
    merges_them = strategy.dedupes and strategy.replaces == "key" and not forecast.sql.spans_rows
    return forecast.plan.mode == "incremental" and (
        forecast.increment.reads_only_later_rows or merges_them
    )


def stranded_columns(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """Columns that the stored table does not add, fill, drop or retype as the new SQL asks."""
    outcome = forecast.outcome
    if forecast.plan.mode == "snapshot" or outcome.is_refused or outcome.is_loaded_by_position:
        return
    for rule, columns, phrase in (
        (COLUMN_NEVER_LANDS, outcome.never_land, "never gets {}"),
        (COLUMN_WITHOUT_HISTORY, outcome.without_history, "has NULL in {} for its old rows"),
        (COLUMN_LEFT_BEHIND, outcome.left_behind, "keeps {} unfilled"),
        (TYPE_NOT_APPLIED, outcome.old_types, "keeps the old type of {}"),
    ):
        can_append = rule is COLUMN_NEVER_LANDS and forecast.plan.mode == "incremental"
        fix = "`on_schema_change: append_new_columns` would add it for new rows only." * can_append
        for cause, keys in by_cause(forecast, columns):
            after = f", after the edit to {context.name(cause)}" * (cause != forecast.uid)
            message = f"{context.name(forecast.uid)} {phrase.format(listed(keys))}{after}."
            yield from rule.findings(forecast.new, [cause], message, fix, keys)


def not_null_on_gaps(context: Context, forecast: Forecast) -> Iterator[Entry]:
    test = forecast.new
    parent = context.forecasts.get(test.parents[0]) if test.test_name == "not_null" else None
    key = (test.tested_column or "").strip('`"').lower()
    if not (parent and key in parent.drift.nulls and is_strict(test)):
        return
    causes, finds = (
        parent.drift.nulls[key],
        f"{context.name(forecast.uid)} finds NULL in {quoted(key)}",
    )
    if key in parent.diff.removed:
        message = f"{finds} for the new rows of {context.name(parent.uid)}."
        yield from NULL_GAP.findings(
            test, causes, message, "Remove the test.", [key], remedy="edit_test"
        )
    else:
        message = f"{finds} for the existing rows of {context.name(parent.uid)}."
        yield from NULL_GAP.findings(test, causes, message, refresh_advice(parent.new), [key])


def reads_abandoned_column(context: Context, forecast: Forecast) -> Iterator[Entry]:
    query = forecast.sql.new_query
    if query is None or forecast.new.resource_type == "test":
        return
    for parent in forecast.inputs:
        table = context.name(parent.uid)
        for key, causes in parent.drift.nulls.items():
            if key in parent.diff.removed and (parent.uid, key) in query.uses:
                later = ", and fails once that table is rebuilt" * can_refresh(parent.new)
                message = (
                    f"{context.name(forecast.uid)} reads {quoted(key)}, which {table} no longer "
                    f"fills: it gets NULL for new rows{later}."
                )
                fix = f"Stop reading {quoted(key)}, or keep it in {table}."
                yield from ABANDONED_COLUMN.findings(forecast.new, causes, message, fix, [key])


def union_of_old_order(context: Context, forecast: Forecast) -> Iterator[Entry]:
    if causes := forecast.drift.misaligned_union:
        name = context.name(forecast.uid)
        message = f"{name} unions a `*` by position, and a full refresh will reorder its columns."
        fix = f"List the columns on each side of the union in {name}, before any full refresh."
        yield from UNION_ORDER.findings(forecast.new, causes, message, fix)
