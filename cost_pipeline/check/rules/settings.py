"""Configs that name a missing column, or that dbt refuses."""

from collections.abc import Iterable, Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.plans import SNAPSHOT_SETTINGS, matches_on_key, strategy
from cost_pipeline.check.next_run.table_after_run import key_is_unbound
from cost_pipeline.check.rules.context import Context, findings, unchecked
from cost_pipeline.check.rules.rule import Entry, listed, quoted, refresh_advice
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import Shape

_REFUSED_STRATEGIES = {
    "bigquery": ("append", "delete+insert", "replace_where"),
    "snowflake": ("replace_where",),
    **dict.fromkeys(("duckdb", "postgres", "redshift"), ("insert_overwrite", "replace_where")),
}
_PARTITIONED = ("bigquery", "databricks", "snowflake")
_LAYOUTS = {"databricks": ("zorder",), "redshift": ("sort", "dist"), "postgres": ("indexes",)}


def columns_named_in_config(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.after is None or run.new.relation is None or key_is_unbound(run, context.dialect):
        return
    old_settings = _settings(context, run, "base")
    for setting, expressions in _settings(context, run, "head").items():
        # dbt's own statement names these in the stored table as well as in the new rows.
        never_land = run.diff.added.keys() if run.plan.added == "ignored" else set()
        missing = _missing_columns(
            context, expressions, run.after, set(never_land), run.diff.removed
        )
        if run.before:
            missing -= _missing_columns(context, old_settings.get(setting, ()), run.before, set())
        if not missing:
            continue
        names = sorted(missing)
        if not run.after.trusted and not missing & run.diff.keys:
            message = f"The catalog does not list {listed(names)}, which `{setting}` names."
            yield from unchecked(run.uid, run.own_cause, "not_in_catalog", message)
            continue
        message = f"`{setting}` of {context.name(run.uid)} names {listed(names)}, which it lacks."
        fix = f"Update `{setting}` in its config, or keep the column."
        if missing <= never_land:
            message = message.replace("it lacks", "never lands in its table")
            fix = refresh_advice(run.new)
        yield from findings(
            "config_column", "fails", run.new, run.blamed(*names), message, fix, names
        )
    yield from _event_time_of_parents(context, run)


def _settings(context: Context, run: NodeRun, side: str) -> dict[str, tuple[str, ...]]:
    node = run.new if side == "head" else run.old
    if node is None:
        return {}
    config, dialect, found = node.config, context.dialect, {}
    if dialect in _PARTITIONED and config.materialized not in ("view", "ephemeral"):
        found["cluster_by"] = tuple(name for name in config.cluster_by if name.lower() != "auto")
        found["partition_by"] = config.partition_by if dialect != "snowflake" else ()
    if config.materialized not in ("view", "ephemeral"):
        found["constraints"] = node.constrained if config.contract_enforced else ()
        found |= {key: config.named_columns.get(key, ()) for key in _LAYOUTS.get(dialect, ())}
    if node.resource_type == "snapshot":
        found["unique_key"] = config.unique_key
        found["updated_at"] = (config.updated_at,) if config.updated_at else ()
        is_listed = config.snapshot_strategy == "check" and config.check_cols != ("all",)
        found["check_cols"] = config.check_cols if is_listed else ()
    elif node.is_incremental:
        # A key that is wrong from the start fails on the second run, not on the first.
        found["unique_key"] = config.unique_key if matches_on_key(config, dialect) else ()
        found["incremental_predicates"] = config.incremental_predicates
        if strategy(config, dialect) == "merge":
            found["merge_update_columns"] = config.merge_update_columns
        if config.incremental_strategy == "microbatch" and config.event_time:
            found["event_time"] = (config.event_time,)
    return found


def _missing_columns(
    context: Context,
    expressions: tuple[str, ...],
    shape: Shape,
    also_missing: set[str],
    also_known: Iterable[str] = (),
) -> set[str]:
    names_in, known = context.comparison.queries.names_in, {*shape.by_key, *also_known}
    named = {key for text in expressions for key in names_in(text, known)}
    return {key for key in named if key in also_missing or not shape.find(key)}


def _event_time_of_parents(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.new.config.incremental_strategy != "microbatch":
        return
    for parent in (context.runs[uid] for uid in run.new.parents if uid in context.runs):
        key = (parent.new.config.event_time or "").lower()
        if key in parent.table.removed:
            owner = context.name(parent.uid)
            message = f"{context.name(run.uid)} batches {owner} by {quoted(key)}, which is gone."
            fix = f"Update `event_time` in the config of {owner}."
            yield from findings(
                "config_column", "fails", run.new, parent.blamed(key), message, fix, [key]
            )


def refused_settings(context: Context, run: NodeRun) -> Iterator[Entry]:
    old, name = run.old, context.name(run.uid)
    before = set(_refusals(old, context.dialect)) if old else set()
    for what, fix in _refusals(run.new, context.dialect):
        if (what, fix) not in before:
            message = f"{name} {what}."
            yield from findings("invalid_config", "fails", run.new, [run.uid], message, fix)
    for setting in SNAPSHOT_SETTINGS if old and run.plan.mode == "snapshot" else ():
        assert old
        has = {column.name.lower() for column in old.catalog.columns} if old.catalog else set()
        has.update(map(str.lower, old.config.named_columns.get(setting, ())))
        if missing := [
            n for n in run.new.config.named_columns.get(setting, ()) if n.lower() not in has
        ]:
            message = f"`{setting}` of {name} needs {listed(missing)}, which its table lacks."
            fix = refresh_advice(run.new)
            yield from findings("config_column", "fails", run.new, [run.uid], message, fix, missing)


def _refusals(node: Node, dialect: str) -> Iterator[tuple[str, str]]:
    config, how = node.config, strategy(node.config, dialect)
    if not node.is_incremental:
        return
    if how in _REFUSED_STRATEGIES.get(dialect, ()):
        yield (
            f"uses `{how}`, which dbt lacks for {dialect}",
            "Choose another `incremental_strategy`.",
        )
    if dialect == "bigquery" and how in ("insert_overwrite", "microbatch"):
        if not config.partition_by:
            yield f"uses `{how}` with no `partition_by`", "Set `partition_by`."
        elif how == "microbatch" and config.batch_size not in (None, config.partition_granularity):
            yield "has a `batch_size` other than its partitions' granularity", "Make them the same."
    if how == "merge" and config.merge_update_columns and config.merge_exclude_columns:
        yield "sets both `merge_update_columns` and `merge_exclude_columns`", "Keep one of them."


def overwrites_table(context: Context, run: NodeRun) -> Iterator[Entry]:
    """With no partitions to replace, `insert_overwrite` replaces all that the filter leaves out."""

    def does(node: Node, is_filtered: bool) -> bool:
        is_whole = context.dialect == "snowflake" or (
            context.dialect == "databricks"
            and not (node.config.partition_by or node.config.cluster_by)
        )
        return is_whole and is_filtered and node.config.incremental_strategy == "insert_overwrite"

    if run.old and run.plan.mode == "incremental" and does(run.new, run.is_filtered):
        if not does(run.old, run.was_filtered):
            message = f"{context.name(run.uid)} overwrites its whole table with only the new rows."
            fix = "Use `merge`, or take out the `is_incremental()` filter."
            yield from findings("rows_deleted", "diverges", run.new, run.own_cause, message, fix)
