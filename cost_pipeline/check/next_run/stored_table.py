"""What a table that is not rebuilt does with new SQL, and which columns it has afterwards.

Under `on_schema_change: ignore`, say, SQL that goes from (a, b) to (a, b, c) leaves the table at
(a, b). So the table's readers must be checked against the table, not against the SQL.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.check.next_run.column_diff import ColumnDiff
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.forecast import Increment, NodeSql, Outcome, ReachedNode
from cost_pipeline.check.next_run.plans import Plan
from cost_pipeline.manifest.project import Config, Node
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Field, Rest, Shape, cast_value, unknown_shape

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
            and bool(comparison.sources.reasons(old, new))
        )
        reads_only_later_rows = any(sql.new_query.own_filters.values())
    replaces = comparison.adapter.strategy(new.config).replaces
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
        rewrites_all_rows=reads_all and (finds_old_rows or replaces in ("partitions", "table")),
    )


def outcome_of(
    node: ReachedNode, diff: ColumnDiff, increment: Increment, adapter: Adapter
) -> Outcome:
    plan, config = node.plan, node.new.config
    if not (plan.keeps_history or plan.mode == "reloaded"):
        return Outcome()
    old_types = _old_types(plan, diff, adapter)
    is_positional = plan.mode == "reloaded" and adapter.seed_load == "by_position"
    if is_positional and len(diff.added) == len(diff.removed):
        return Outcome(old_types=old_types, is_loaded_by_position=True)
    gets_columns = plan.keeps_history and plan.added == "applied"
    return Outcome(
        refused_added=tuple(diff.added) if plan.added == "fails" else (),
        refused_removed=tuple(diff.removed) if plan.removed == "fails" else (),
        refused_retyped=_refused_retypes(plan, diff, old_types, config),
        never_land=tuple(diff.added) if plan.added == "ignored" else (),
        without_history=_without_history(diff, increment, config) if gets_columns else (),
        left_behind=tuple(diff.removed) if plan.removed == "ignored" else (),
        old_types=old_types,
        old_logic=_old_logic(plan, diff, increment, config),
        keeps_old_rows=diff.rows_changed
        and not (increment.rewrites_all_rows and diff.rows_only_grow),
        repeats_rows=_starts_to_repeat_rows(node, increment, adapter),
        loses_key=_loses_key(node, diff, adapter),
    )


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
    plan: Plan, diff: ColumnDiff, old_types: tuple[str, ...], config: Config
) -> tuple[str, ...]:
    def is_refused(key: str, stored: str, new: str) -> bool:
        if plan.retyped == "applied":
            return not plan.casts.allows(stored, new, config)
        return plan.retyped == "fails" or (
            key in old_types and not plan.casts.allows(new, stored, config)
        )

    return tuple(k for k, (old, new) in diff.retyped.items() if is_refused(k, old.type, new.type))


def _is_rewritten(key: str, increment: Increment, config: Config) -> bool:
    """Each run writes this column anew in every stored row."""
    is_updated = not config.merge_update_columns or key in keys_of(config.merge_update_columns)
    return increment.rewrites_all_rows and is_updated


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
        only_appends = adapter.strategy(side.config).replaces == "nothing"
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
    node: ReachedNode, after: Shape | None, diff: ColumnDiff, outcome: Outcome, today: Shape | None
) -> Shape:
    """The relation after the run. `after` is what the new SQL gives; `today` is the relation now.

    A refused change is followed as if it had been forced, to show what would break next. A column
    that readers might expect but will not find is recorded among the shape's `ghosts`.
    """
    plan = node.plan
    if after is None:
        return _in_doubt(node.uid, today)
    if today is None:
        return after
    if outcome.is_refused or not (plan.keeps_history or plan.mode == "reloaded"):
        return after.changed(ghosts={**after.ghosts, **diff.removed})

    def refilled(old: Field, new: Field) -> Field:
        is_retyped = old.key in diff.retyped and old.key not in outcome.old_types
        kind = new.type if plan.retyped == "applied" or is_retyped else old.type
        # A snapshot's history is never rebuilt, so its readers have nothing to catch up with.
        source = old if plan.mode == "snapshot" else new
        return replace(source, type=kind, name=old.name, key=old.key)

    # A removed column may have been in the table unnamed, behind a `*` over unknown columns.
    stored = [*today.columns, *(c for key, c in diff.removed.items() if key not in today.by_key)]
    columns, ghosts = [], dict(after.ghosts)
    if outcome.is_loaded_by_position:
        columns = list(map(refilled, stored, after.columns))
    else:
        for old in stored:
            if old.key not in diff.removed:
                new = after.find(old.key)
                columns.append(refilled(old, new) if new else old)
            elif plan.removed == "applied":
                ghosts[old.key] = old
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
        ghosts |= diff.added
    present = {column.key for column in columns}
    ghosts = {key: ghost for key, ghost in ghosts.items() if key not in present}
    kept = today if plan.mode == "snapshot" else after
    return kept.changed(columns=tuple(columns), ghosts=ghosts, trusted=today.trusted)


def _in_doubt(uid: str, today: Shape | None) -> Shape:
    """Readers are given the old columns and allowed any other, so that no failure is invented."""
    if today is None:
        return unknown_shape(uid)
    return today.changed(rests=today.rests or (Rest(hash(uid)),), trusted=False)
