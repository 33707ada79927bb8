"""What a relation holds after the next run, which is not always what its SQL says."""

from msgspec.structs import replace

from cost_pipeline.check.next_run.node_run import ROWS, NodeRun
from cost_pipeline.check.next_run.plans import matches_on_key, strategy
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql import types
from cost_pipeline.sql.operands import has_no_cast
from cost_pipeline.sql.shapes import Field, Rest, Shape, cast_value, unknown_shape

# What BigQuery converts by itself when it writes a value to a column of another type.
_COERCIONS = {
    "BIGINT": ("DECIMAL", "BIGDECIMAL", "DOUBLE"),
    "DECIMAL": ("BIGDECIMAL", "DOUBLE"),
    "BIGDECIMAL": ("DOUBLE",),
    "DATE": ("TIMESTAMP",),
}
_NULL = Field(hash(("null", types.NULL)), types.NULL)


def is_refused(run: NodeRun) -> bool:
    """dbt or the warehouse refuses the change of columns."""
    plan, diff = run.plan, run.diff
    if is_loaded_by_position(run):
        return False
    changes = (plan.added, diff.added), (plan.removed, diff.removed)
    return any(fate == "fails" and keys for fate, keys in changes) or bool(refused_retypes(run))


def refused_retypes(run: NodeRun) -> list[str]:
    if run.plan.retyped == "fails":
        return list(run.diff.retyped)
    pairs = run.diff.retyped.items()
    if run.plan.retyped == "resized":
        return [key for key, (old, new) in pairs if _scale(old.type) != _scale(new.type)]
    if run.plan.has_few_casts:
        return [key for key, (old, new) in pairs if has_no_cast(old.type, new.type)]
    if run.plan.retyped != "coerced":
        return []
    stuck = [(key, *run.diff.retyped[key]) for key in stuck_types(run)]
    return [key for key, old, new in stuck if old.type not in _COERCIONS.get(new.type, ())]


def stuck_types(run: NodeRun) -> list[str]:
    """The retyped columns that keep their type. dbt adds a BigQuery struct's new fields."""
    if run.plan.applies_types:
        return []
    adds_fields = (run.plan.retyped, run.plan.added) == ("coerced", "applied")
    pairs = run.diff.retyped.items()
    return [k for k, (old, new) in pairs if not (adds_fields and types.extends(old.type, new.type))]


def _scale(kind: str) -> str:
    return kind.partition(",")[2] if types.family(kind) == "DECIMAL" else kind


def key_is_unbound(run: NodeRun, dialect: str) -> bool:
    """DuckDB binds a lone key that the new rows lack to the table itself, and deletes it all."""
    config = run.new.config
    is_lone = len(config.unique_key) == 1 and config.unique_key[0].lower() in run.diff.removed
    is_delete = dialect == "duckdb" and strategy(config, dialect) == "delete+insert"
    return (
        is_lone and is_delete and run.plan.mode == "incremental" and run.plan.removed == "ignored"
    )


def repeats_rows(run: NodeRun, dialect: str) -> bool:
    """The change leaves an existing table with nothing to stop it inserting old rows again."""

    def appends_all(node: Node, is_filtered: bool) -> bool:
        overwrites = strategy(node.config, dialect) in ("insert_overwrite", "replace_where")
        is_guarded = is_filtered or overwrites or matches_on_key(node.config, dialect)
        return node.is_incremental and not is_guarded

    if run.plan.mode != "incremental" or run.old is None:
        return False
    return appends_all(run.new, run.is_filtered) and not appends_all(run.old, run.was_filtered)


def is_loaded_by_position(run: NodeRun) -> bool:
    """A seed's file has as many columns as its table, so DuckDB fills them in order."""
    by_position = run.plan.mode == "reloaded" and run.plan.removed == "fails"
    return by_position and len(run.diff.added) == len(run.diff.removed)


def columns_with_old_logic(run: NodeRun) -> list[str]:
    """Columns whose stored rows will not be what the new SQL gives."""
    config, diff = run.new.config, run.diff
    updated = {name.lower() for name in config.merge_update_columns}
    excluded = {name.lower() for name in config.merge_exclude_columns}
    found = []
    for key, (old, new) in diff.revalued.items():
        is_rewritten = run.rewrites_all_rows and key not in excluded and key in (updated or {key})
        # dbt casts the stored values, which may be all that the new SQL does.
        is_cast = run.plan.applies_types and cast_value(old, new.type) == new.value
        if not (is_rewritten or is_cast):
            found.append(key)
    return found


def columns_without_history(run: NodeRun) -> list[str]:
    if run.plan.added != "applied" or not run.plan.keeps_history:
        return []
    updated = {name.lower() for name in run.new.config.merge_update_columns}
    return [
        key
        for key, column in run.diff.added.items()
        if column.value not in (_NULL.value, cast_value(_NULL, column.type))
        and not (run.rewrites_all_rows and key in (updated or {key}))
    ]


def keeps_old_rows(run: NodeRun) -> bool:
    return run.diff.rows_changed and not (run.rewrites_all_rows and run.diff.rows_only_grow)


def note_misalignment(run: NodeRun, inputs: list[NodeRun]) -> None:
    """A union that fits a parent's table today may not fit it once that is rebuilt."""
    bound = run.running.get("head")
    for parent in (parent for parent in inputs if parent.old_order):
        if bound and parent.uid in bound.stars:
            run.old_order |= parent.old_order
        if bound and parent.uid in bound.by_position and not (run.faults or parent.table.reshaped):
            run.misaligned |= parent.old_order
            run.inherited_drift |= {c.key: run.misaligned for c in bound.shape.columns}


def note_drift(run: NodeRun, dialect: str) -> None:
    """Fill in which columns go wrong silently, for the node's readers."""
    plan, diff = run.plan, run.diff
    run.drifted = dict(run.inherited_drift) if plan.mode != "snapshot" else {}
    if not plan.keeps_history or is_refused(run):
        return
    without_history = columns_without_history(run)
    abandoned = list(diff.removed) if plan.removed == "ignored" else []
    if plan.mode != "frozen":
        run.gains_nulls = {key: run.blamed(key) for key in (*without_history, *abandoned)}
    if plan.mode != "snapshot":
        never_land = list(diff.added) if plan.added == "ignored" else []
        stuck = stuck_types(run)
        rows = [ROWS] if keeps_old_rows(run) or repeats_rows(run, dialect) else []
        for key in (*columns_with_old_logic(run), *without_history, *abandoned, *stuck, *rows):
            run.drifted[key] = run.blamed(key)
        run.drifted |= {key: run.blamed(key) for key in never_land}


def table_after(run: NodeRun, existing: Shape | None) -> Shape:
    """`existing` is the relation today. A refused change is followed as if it had been forced."""
    plan, diff, after = run.plan, run.diff, run.after
    if after is None:
        return _in_doubt(run.uid, existing)
    if existing is None:
        return after
    is_kept = (plan.keeps_history or plan.mode == "reloaded") and not is_refused(run)
    if not is_kept:
        return after.changed(ghosts={**after.ghosts, **diff.removed})

    by_position = is_loaded_by_position(run)
    columns, ghosts = [], dict(after.ghosts)
    under_star = [column for key, column in diff.removed.items() if key not in existing.by_key]
    for position, old in enumerate((*existing.columns, *under_star)):
        new = after.columns[position] if by_position else after.find(old.key)
        if by_position or (new and old.key not in diff.removed):
            assert new
            is_extended = old.key in diff.retyped and old.key not in stuck_types(run)
            kind = new.type if plan.applies_types or is_extended else old.type
            # A snapshot's history is never rebuilt, so its readers have nothing to catch up with.
            source = old if plan.mode == "snapshot" else new
            columns.append(replace(source, type=kind, name=old.name, key=old.key))
        elif old.key in diff.removed and plan.removed == "applied":
            ghosts[old.key] = old
        elif old.key in diff.removed and plan.mode != "snapshot":
            columns.append(replace(old, value=hash(("abandoned", old.value))))
        else:
            columns.append(old)
    if not by_position:
        # These were in the table all along, among the columns that only `*` told of.
        known = existing.by_key.keys() | diff.added.keys()
        columns += [column for column in after.columns if column.key not in known]
    if plan.added == "applied":
        columns += diff.added.values()
    else:
        ghosts |= diff.added
    present = {column.key for column in columns}
    ghosts = {key: ghost for key, ghost in ghosts.items() if key not in present}
    kept = existing if plan.mode == "snapshot" else after
    return kept.changed(columns=tuple(columns), ghosts=ghosts, trusted=existing.trusted)


def _in_doubt(uid: str, before: Shape | None) -> Shape:
    """Readers are given the old columns and allowed any other, so that nothing is invented."""
    if before is None:
        return unknown_shape(uid)
    return before.changed(rests=before.rests or (Rest(hash(uid)),), trusted=False)
