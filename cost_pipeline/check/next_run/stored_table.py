"""What a table that is not rebuilt does with new SQL, and which columns it has afterwards.

Under `on_schema_change: ignore`, say, SQL that goes from (a, b) to (a, b, c) leaves the table at
(a, b). So the table's readers must be checked against the table, not against the SQL.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.check.adapters.casts import kinds_of
from cost_pipeline.check.next_run.column_diff import ColumnDiff
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.forecast import Increment, NodeSql, ReachedNode, TableOutcome
from cost_pipeline.check.next_run.plans import Plan
from cost_pipeline.manifest.project import Config, Node
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Field, Shape, Wildcard, cast_value, unknown_shape

_NULL = Field(hash(("null", types.NULL)), types.NULL)


def keys_of(names: Iterable[str]) -> set[str]:
    """Column names from a config, in the form in which shapes have them."""
    return {name.strip('`"').lower() for name in names}


def increment_of(
    comparison: Comparison, node: ReachedNode, sql: NodeSql, diff: ColumnDiff
) -> Increment:
    old, new, statements = node.old, node.new, comparison.statements
    if not new.is_incremental:
        return Increment()
    is_filtered = statements.is_filtered("head", node.uid)
    filter_changed = reads_only_later_rows = False
    if old and sql.old_query and sql.new_query:
        forms = [statements.own("base", old.unique_id), statements.own("head", node.uid)]
        before, after = (
            {*query.own_filters, *query.shape.rows.filters}
            for query in (sql.old_query, sql.new_query)
        )
        filter_changed = (
            before != after
            and not (diff.rows_changed or diff.revalued)
            and all(form.incremental for form in forms)
            and bool(comparison.input_diff.reasons(old, new))
        )
        reads_only_later_rows = sql.new_query.skips_stored_rows
    strategy = comparison.adapter.strategy(new.config)
    replaces = strategy.replaces
    # A row whose key changes its value matches no stored row, so the old one stays.
    finds_old_rows = replaces == "key" and keys_of(new.config.unique_key).isdisjoint(diff.revalued)
    reads_all = not (is_filtered or new.config.incremental_predicates)
    return Increment(
        was_filtered=bool(
            old and old.is_incremental and statements.is_filtered("base", old.unique_id)
        ),
        is_filtered=is_filtered,
        filter_changed=filter_changed,
        reads_only_later_rows=reads_only_later_rows,
        rewrites_all_rows=reads_all
        and strategy.updates_matches
        and (finds_old_rows or replaces in ("partitions", "table")),
    )


def outcome_of(
    node: ReachedNode, diff: ColumnDiff, increment: Increment, adapter: Adapter
) -> TableOutcome:
    plan, config = node.plan, node.new.config
    if not (plan.keeps_history or plan.mode == "reloaded"):
        return TableOutcome()
    old_types = _old_types(plan, diff, adapter)
    if _is_positional(node, adapter) and len(diff.added) == len(diff.removed):
        if plan.mode == "reloaded" or diff.added:
            return TableOutcome(old_types=old_types, is_loaded_by_position=True)
    # A materialized view whose own query stays is refreshed from its parents' new data.
    is_current = plan.mode == "frozen" and not (node.edit and node.edit.sql_changed)
    drops_old_rows = diff.rows_only_grow or plan.strategy.keeps_only_new_rows
    gets_columns = plan.keeps_history and plan.added == "applied"
    return TableOutcome(
        refused_added=tuple(diff.added) if plan.added == "fails" else (),
        refused_removed=tuple(diff.removed) if plan.removed == "fails" else (),
        refused_retyped=_refused_retypes(node, diff, old_types, adapter),
        never_land=tuple(diff.added) if plan.added == "ignored" else (),
        without_history=_without_history(diff, increment, config) if gets_columns else (),
        left_behind=tuple(diff.removed) if plan.removed == "ignored" else (),
        old_types=old_types,
        old_logic=() if is_current else _old_logic(plan, diff, increment, config),
        keeps_old_rows=diff.rows_changed
        and not (is_current or (increment.rewrites_all_rows and drops_old_rows)),
        repeats_rows=_starts_to_repeat_rows(node, increment, adapter),
        loses_key=_loses_key(node, diff, adapter),
    )


def _is_positional(node: ReachedNode, adapter: Adapter) -> bool:
    if node.plan.mode == "reloaded":
        return adapter.seed_load == "by_position"
    is_unchecked = node.new.config.on_schema_change == "ignore"
    return is_unchecked and node.plan.strategy.by_position == "always"


def _old_types(plan: Plan, diff: ColumnDiff, adapter: Adapter) -> tuple[str, ...]:
    if plan.retyped == "applied":
        return ()
    adds_fields = adapter.adds_struct_fields and (plan.mode, plan.added) == (
        "incremental",
        "applied",
    )
    return tuple(
        key
        for key, (old, new) in diff.retyped.items()
        if not (adds_fields and types.extends(old.type, new.type))
    )


def _refused_retypes(
    node: ReachedNode, diff: ColumnDiff, old_types: tuple[str, ...], adapter: Adapter
) -> tuple[str, ...]:
    assert node.old
    plan, config, stored_config = node.plan, node.new.config, node.old.config
    compared: set[str] = set()
    if plan.mode == "snapshot":
        checked = config.check_cols if config.snapshot_strategy == "check" else ()
        compared = keys_of((*config.unique_key, *checked, config.updated_at or ""))
        compared |= diff.retyped.keys() if checked == ("all",) else set()
    elif plan.strategy.replaces == "key":
        compared = keys_of(config.unique_key)

    def is_refused(key: str, stored: str, new: str) -> bool:
        if plan.retyped != "ignored":
            return plan.retyped == "fails" or not plan.casts.allows(stored, new, stored_config)
        if key in compared and not adapter.compares_across_kinds:
            if len(kinds_of(stored, new) - {None}) > 1:
                return True
        return key in old_types and not plan.casts.allows(new, stored, config)

    return tuple(k for k, (old, new) in diff.retyped.items() if is_refused(k, old.type, new.type))


def _is_rewritten(key: str, increment: Increment, config: Config) -> bool:
    """Each run writes this column anew in every stored row."""
    listed = config.merge_update_columns or config.named_columns.get("overwrite_columns")
    return increment.rewrites_all_rows and (not listed or key in keys_of(listed))


def _without_history(diff: ColumnDiff, increment: Increment, config: Config) -> tuple[str, ...]:
    return tuple(
        key
        for key, column in diff.added.items()
        if column.value not in (_NULL.value, cast_value(_NULL, column.type))
        and not _is_rewritten(key, increment, config)
    )


def _old_logic(
    plan: Plan, diff: ColumnDiff, increment: Increment, config: Config
) -> tuple[str, ...]:
    excluded = keys_of(config.merge_exclude_columns)
    return tuple(
        key
        for key, (old, new) in diff.revalued.items()
        if (key in excluded or not _is_rewritten(key, increment, config))
        # dbt casts the stored values, and a cast may be all that the new SQL adds.
        and not (plan.retyped == "applied" and cast_value(old, new.type) == new.value)
    )


def _starts_to_repeat_rows(node: ReachedNode, increment: Increment, adapter: Adapter) -> bool:
    def appends_all(side: Node, is_filtered: bool) -> bool:
        strategy = adapter.strategy(side.config)
        only_appends = strategy.replaces == "nothing" and not strategy.deletes_unmatched
        return side.is_incremental and only_appends and not is_filtered

    return (
        node.plan.mode == "incremental"
        and node.old is not None
        and appends_all(node.new, increment.is_filtered)
        and not appends_all(node.old, increment.was_filtered)
    )


def _loses_key(node: ReachedNode, diff: ColumnDiff, adapter: Adapter) -> bool:
    config = node.new.config
    return (
        adapter.missing_key_matches_all
        and (node.plan.mode, node.plan.removed) == ("incremental", "ignored")
        and adapter.strategy_name(config) == "delete+insert"
        and len(config.unique_key) == 1
        and config.unique_key[0].lower() in diff.removed
    )


def table_after(
    node: ReachedNode, sql: NodeSql, diff: ColumnDiff, outcome: TableOutcome, today: Shape | None
) -> Shape:
    """The relation's shape after the run. `today` is its shape now.

    If the table refuses the change, we go on as if it had been fully refreshed, to show what would
    break next. A column that readers might expect but will not find goes into `known_absent`.
    """
    plan, after = node.plan, sql.after
    if after is None:
        return _in_doubt(node.uid, today, diff.removed if not plan.keeps_history else {})
    if today is None:
        return after
    if outcome.is_refused or not (plan.keeps_history or plan.mode == "reloaded"):
        return after.changed(known_absent={**after.known_absent, **diff.removed})

    def refilled(old: Field, new: Field) -> Field:
        is_retyped = old.key in diff.retyped and old.key not in outcome.old_types
        kind = new.type if plan.retyped == "applied" or is_retyped else old.type
        # A snapshot is never rebuilt, so its readers cannot drift from a full refresh. Keeping the
        # old fingerprint stops that from being reported.
        source = old if plan.mode == "snapshot" else new
        return replace(source, type=kind, name=old.name, key=old.key)

    # A removed column may have been in the table unnamed, behind a `*` over unknown columns.
    stored = [*today.columns, *(c for key, c in diff.removed.items() if key not in today.by_key)]
    columns, known_absent = [], dict(after.known_absent)
    if outcome.is_loaded_by_position:
        columns = list(map(refilled, stored, after.columns))
    else:
        for old in stored:
            if old.key not in diff.removed:
                new = after.find(old.key)
                columns.append(refilled(old, new) if new else old)
            elif plan.removed == "applied":
                known_absent[old.key] = old
            elif plan.mode == "snapshot":
                columns.append(old)
            else:
                columns.append(replace(old, value=hash(("abandoned", old.value))))
        # Likewise, the new SQL may name a column that was there all along.
        known = today.by_key.keys() | diff.added.keys()
        columns += [column for column in after.columns if column.key not in known]
    if plan.added == "applied":
        columns += diff.added.values()
    else:
        known_absent |= diff.added
    present = {column.key for column in columns}
    known_absent = {key: absent for key, absent in known_absent.items() if key not in present}
    kept = today if plan.mode == "snapshot" else after
    return kept.changed(columns=tuple(columns), known_absent=known_absent, trusted=today.trusted)


def _in_doubt(uid: str, today: Shape | None, lost: dict[str, Field]) -> Shape:
    """The shape of a node that could not be analysed: its old columns, plus a wildcard that allows
    any other. Its readers then get no failure that we cannot prove."""
    if today is None:
        return unknown_shape(uid)
    return today.changed(
        columns=tuple(c for c in today.columns if c.key not in lost),
        known_absent={**today.known_absent, **lost},
        wildcards=today.wildcards or (Wildcard(hash(uid)),),
        trusted=False,
    )
