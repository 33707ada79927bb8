"""A relation that changes its kind, its layout, or a setting that dbt compares."""

from collections.abc import Iterator

from cost_pipeline.check.adapters.adapter import TABLE_KINDS
from cost_pipeline.check.edits.edited_nodes import changed_settings
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.plans import KNOWN_MATERIALIZATIONS, QUERY, is_dropped_first
from cost_pipeline.check.report import Remedy
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, has_history, listed
from cost_pipeline.check.rules.stored_rows import HISTORY_REBUILT, ROWS_DELETED
from cost_pipeline.manifest.graph import reachable

TABLE_TO_VIEW = Rule(
    "table_to_view", "fails", "full_refresh", "dbt will not replace a BigQuery table with a view."
)
MATERIALIZATION_REFUSED = Rule(
    "materialization_refused",
    "fails",
    "full_refresh",
    "dbt will not turn what is there into the new kind, such as a view into a seed.",
)
VIEW_DROPPED = Rule(
    "view_dropped",
    "fails",
    "migrate_by_hand",
    "A parent becomes a materialized view, which drops the views on it without dbt noticing.",
)
CONFIGURATION_REFUSED = Rule(
    "configuration_refused",
    "fails",
    "full_refresh",
    "The existing relation cannot take a new setting, or `on_configuration_change` is `fail`.",
)
LAYOUT_NOT_APPLIED = Rule(
    "layout_not_applied",
    "diverges",
    "full_refresh",
    "A new partitioning, clustering or table option waits for a full refresh.",
)
HISTORY_EXPIRES = Rule(
    "history_expires",
    "at_risk",
    "keep_or_acknowledge",
    "A new or shorter expiry will delete a table's old partitions.",
)


def materialization_changes(context: Context, forecast: Forecast) -> Iterator[Entry]:
    if forecast.old is None or forecast.new.config.materialized not in KNOWN_MATERIALIZATIONS:
        return
    name, mode = context.name(forecast.uid), forecast.plan.mode
    was, kind = forecast.old.config.materialized, forecast.new.config.materialized
    becomes = f"{name} becomes {_spoken(kind)}"
    if mode == "refused" and was in TABLE_KINDS and kind == "view":
        message = f"{becomes}, and dbt will not replace a table with one on {context.adapter.name}."
        yield from TABLE_TO_VIEW.findings(forecast.new, [forecast.uid], message)
    elif mode == "refused" and was != kind:
        message = f"{becomes}, and dbt will not replace {_spoken(was)} with one."
        by_hand = kind in ("seed", "snapshot")
        fix = "Drop the old relation by hand when this is deployed." * by_hand
        remedy: Remedy | None = "migrate_by_hand" if by_hand else None
        yield from MATERIALIZATION_REFUSED.findings(
            forecast.new, [forecast.uid], message, fix, remedy=remedy
        )
    elif mode in ("rebuilt", "reloaded") and was == "snapshot":
        message = f"{becomes}, which replaces the snapshot and all its past versions."
        fix = f"Give it another name, or acknowledge {name} if the history may go."
        yield from ROWS_DELETED.findings(
            forecast.new, [forecast.uid], message, fix, remedy="keep_or_acknowledge"
        )
    elif mode in ("rebuilt", "reloaded") and has_history(forecast.old):
        if not context.adapter.strategy(forecast.old.config).keeps_only_new_rows:
            how = becomes if was != kind else f"{name} is rebuilt"
            message = f"{how}, so any rows that its sources no longer hold are lost."
            fix = "Keep a copy of the table if its sources do not hold all history."
            yield from HISTORY_REBUILT.findings(forecast.new, [forecast.uid], message, fix)


def views_dropped_unnoticed(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """When a relation becomes a materialized view, dbt drops the old one with CASCADE but does not
    update its cache. It then fails on the dependent views, which it thinks still exist."""
    comparison, old = context.comparison, forecast.old
    kinds = [node.config.materialized for node in (old, forecast.new) if node]
    is_replaced = forecast.plan.mode == "rebuilt" and kinds[0] != kinds[-1] == "materialized_view"
    if not (old and is_replaced and context.adapter.binds_views) or is_dropped_first(
        comparison, old
    ):
        return
    base, children = comparison.base.nodes, comparison.base_graph.children
    below = reachable(
        [old.unique_id], lambda u: children(u) if base[u] is old or base[u].is_ephemeral else ()
    )
    for uid in sorted(below & comparison.head.nodes.keys()):
        view = comparison.head.nodes[uid]
        if {base[uid].config.materialized, view.config.materialized} <= {
            "view",
            "materialized_view",
        } and not is_dropped_first(comparison, base[uid]):
            message = (
                f"Replacing {context.name(forecast.uid)} drops {context.name(uid)} with it, and "
                "dbt still expects to find it."
            )
            fix = "Drop the view before the deploy, or run dbt a second time."
            yield from VIEW_DROPPED.findings(view, [forecast.uid], message, fix)


def _spoken(materialized: str) -> str:
    return (
        "an incremental table"
        if materialized == "incremental"
        else f"a {materialized.replace('_', ' ')}"
    )


def configuration_changes(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """Settings that an existing relation refuses, or does not take on."""
    if forecast.old is None:
        return
    old, new, plan, name = (
        forecast.old.config,
        forecast.new.config,
        forecast.plan,
        context.name(forecast.uid),
    )
    adapter = context.adapter
    if plan.compared and new.on_configuration_change != "apply":
        what = "its query" if plan.compared == (QUERY,) else _settings(plan.compared)
        message = (
            f"{name} changes {what} under `on_configuration_change: {new.on_configuration_change}`"
        )
        if plan.mode == "refused":
            yield from CONFIGURATION_REFUSED.findings(forecast.new, [forecast.uid], f"{message}.")
        elif plan.compared != (QUERY,):
            yield from LAYOUT_NOT_APPLIED.findings(
                forecast.new, [forecast.uid], f"{message}, so dbt skips it."
            )
    elif plan.mode == "snapshot" or (plan.mode == "incremental" and forecast.new.is_incremental):
        refusals = (
            adapter.refused_changes if plan.mode == "incremental" and adapter.is_exact else ()
        )
        for refusal in refusals:
            if refusal.applies(old, new):
                message = f"{name} {refusal.problem}."
                yield from CONFIGURATION_REFUSED.findings(forecast.new, [forecast.uid], message)
        waiting = {*changed_settings(old, new)} & {*adapter.layout(new)}
        if _expires_sooner(context, forecast):
            waiting -= {adapter.expiry_setting}
        if waiting:
            settings = _settings(tuple(sorted(waiting)))
            message = f"{name} keeps its old layout: a normal run does not apply a new {settings}."
            yield from LAYOUT_NOT_APPLIED.findings(forecast.new, [forecast.uid], message)


def _settings(names: tuple[str, ...]) -> str:
    """As the user wrote them: the parts of `partition_by` are one setting."""
    written = (
        "partition_by" if n == "partition_granularity" else n.partition(".")[0] for n in names
    )
    return listed(dict.fromkeys(name for name in written if name != QUERY))


def _expires_sooner(context: Context, forecast: Forecast) -> bool:
    setting = context.adapter.expiry_setting
    if not (setting and forecast.old and forecast.new.config.partition_by):
        return False
    old, new = forecast.old.config, forecast.new.config
    if setting not in new.other or old.other.get(setting) == new.other[setting]:
        return False
    before, after = old.option(setting) or "", new.option(setting) or ""
    return not (before.isdigit() and after.isdigit()) or int(after) < int(before)


def expiring_history(context: Context, forecast: Forecast) -> Iterator[Entry]:
    if forecast.new.config.materialized in TABLE_KINDS and _expires_sooner(context, forecast):
        name, setting = context.name(forecast.uid), context.adapter.expiry_setting
        when = (
            "A normal run does not apply it, but a full refresh does, and then"
            if forecast.plan.keeps_history
            else "From the next run on,"
        )
        message = f"{name} gets a new `{setting}`. {when} its older partitions are deleted."
        fix = f"Check that nothing needs those rows, and acknowledge {name}."
        yield from HISTORY_EXPIRES.findings(forecast.new, [forecast.uid], message, fix)
