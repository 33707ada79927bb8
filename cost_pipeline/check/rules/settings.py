"""Configs that name a missing column, or that dbt refuses."""

from collections.abc import Collection, Iterator

from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.plans import SNAPSHOT_SETTINGS
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.reasons import NOT_IN_CATALOG
from cost_pipeline.check.rules.rule import Entry, Rule, listed, quoted
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import Shape

CONFIG_COLUMN = Rule(
    "config_column",
    "fails",
    "edit_config",
    "A key, constraint, layout, merge, snapshot or `event_time` setting names a missing column.",
)
INVALID_CONFIG = Rule(
    "invalid_config", "fails", "edit_config", "The adapter refuses these settings when it builds."
)


def columns_named_in_config(context: Context, run: Forecast) -> Iterator[Entry]:
    before, after = run.sql.before, run.sql.after
    if after is None or run.new.relation is None or run.outcome.loses_key:
        return
    old_settings = _column_settings(run.old, context.adapter) if run.old else {}
    # dbt's own statement names these columns in the stored table as well as in the new rows.
    never_land = {*run.outcome.never_land}
    for setting, expressions in _column_settings(run.new, context.adapter).items():
        named = _names_in(context, expressions, after, run.diff.removed)
        missing = {key for key in named if key in never_land or not after.find(key)}
        if missing and before:
            named = _names_in(context, old_settings.get(setting, ()), before)
            missing -= {key for key in named if not before.find(key)}
        if not missing:
            continue
        names = sorted(missing)
        causes, says = run.blamed(*names), f"`{setting}` of {context.name(run.uid)} names"
        if not after.trusted and not missing & run.diff.keys:
            message = f"The catalog does not list {listed(names)}, which `{setting}` names."
            yield from NOT_IN_CATALOG.entries(run.uid, run.own_cause, message)
        elif missing <= never_land:
            message = f"{says} {listed(names)}, which never lands in its table."
            yield from CONFIG_COLUMN.findings(
                run.new, causes, message, columns=names, remedy="full_refresh"
            )
        else:
            message = f"{says} {listed(names)}, which it lacks."
            fix = f"Update `{setting}` in its config, or keep the column."
            yield from CONFIG_COLUMN.findings(run.new, causes, message, fix, names)


def _column_settings(node: Node, adapter: Adapter) -> dict[str, tuple[str, ...]]:
    """The settings that dbt puts into its statements for this node, and their expressions."""
    config, found = node.config, {}
    if config.materialized not in ("view", "ephemeral"):
        given = config.named_columns | {
            "cluster_by": tuple(name for name in config.cluster_by if name.lower() != "auto"),
            "partition_by": config.partition_by,
        }
        found = {setting: given.get(setting, ()) for setting in adapter.column_settings}
        found["constraints"] = node.constrained if config.contract_enforced else ()
    if node.resource_type == "snapshot":
        found["unique_key"] = config.unique_key
        found["updated_at"] = (config.updated_at,) if config.updated_at else ()
        is_listed = config.snapshot_strategy == "check" and config.check_cols != ("all",)
        found["check_cols"] = config.check_cols if is_listed else ()
    elif node.is_incremental:
        # A key that is wrong from the start fails on the second run, not on the first.
        found["unique_key"] = (
            config.unique_key if adapter.strategy(config).replaces == "key" else ()
        )
        found["incremental_predicates"] = config.incremental_predicates
        if adapter.strategy_name(config) == "merge":
            found["merge_update_columns"] = config.merge_update_columns
        if config.incremental_strategy == "microbatch" and config.event_time:
            found["event_time"] = (config.event_time,)
    return {setting: expressions for setting, expressions in found.items() if expressions}


def _names_in(
    context: Context, expressions: tuple[str, ...], shape: Shape, also_known: Collection[str] = ()
) -> set[str]:
    names_in, known = context.comparison.queries.names_in, {*shape.by_key, *also_known}
    return {key for text in expressions for key in names_in(text, known)}


def lost_event_time(context: Context, run: Forecast) -> Iterator[Entry]:
    """dbt filters each parent of a microbatch model on the parent's own `event_time`."""
    if run.new.config.incremental_strategy != "microbatch" or run.sql.after is None:
        return
    for parent in run.inputs:
        key = (parent.new.config.event_time or "").lower()
        if key in parent.table.removed:
            owner = context.name(parent.uid)
            message = f"{context.name(run.uid)} batches {owner} by {quoted(key)}, which is gone."
            fix = f"Update `event_time` in the config of {owner}."
            yield from CONFIG_COLUMN.findings(run.new, parent.blamed(key), message, fix, [key])


def refused_settings(context: Context, run: Forecast) -> Iterator[Entry]:
    known = set(_refusals(run.old, context.adapter)) if run.old else set()
    for problem, fix in _refusals(run.new, context.adapter):
        if (problem, fix) not in known:
            message = f"{context.name(run.uid)} {problem}."
            yield from INVALID_CONFIG.findings(run.new, [run.uid], message, fix)


def _refusals(node: Node, adapter: Adapter) -> Iterator[tuple[str, str]]:
    config, strategy = node.config, adapter.strategy_name(node.config)
    if not node.is_incremental:
        return
    if strategy in adapter.refused_strategies:
        problem = f"uses `{strategy}`, which dbt lacks for {adapter.name}"
        yield problem, "Choose another `incremental_strategy`."
    yield from ((r.problem, r.fix) for r in adapter.refusals if r.applies(config))
    if strategy == "merge" and config.merge_update_columns and config.merge_exclude_columns:
        yield "sets both `merge_update_columns` and `merge_exclude_columns`", "Keep one of them."


def missing_snapshot_columns(context: Context, run: Forecast) -> Iterator[Entry]:
    """dbt adds its own columns only when it creates a snapshot."""
    if not (run.old and run.plan.mode == "snapshot"):
        return
    stored = [column.name for column in run.old.catalog.columns] if run.old.catalog else []
    for setting in SNAPSHOT_SETTINGS:
        has = {name.lower() for name in (*stored, *run.old.config.named_columns.get(setting, ()))}
        needs = run.new.config.named_columns.get(setting, ())
        if missing := [name for name in needs if name.lower() not in has]:
            name = context.name(run.uid)
            message = f"`{setting}` of {name} needs {listed(missing)}, which its table lacks."
            yield from CONFIG_COLUMN.findings(
                run.new, [run.uid], message, columns=missing, remedy="full_refresh"
            )
