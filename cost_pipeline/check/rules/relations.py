"""Relations that are left behind, or that change their kind or layout."""

from collections.abc import Iterator

from cost_pipeline.check.edits.edited_nodes import changed_settings
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, quoted
from cost_pipeline.manifest.project import Node

REMOVED_RELATION = Rule(
    "removed_relation",
    "removed",
    "drop_relation",
    "A model is deleted, disabled or made ephemeral. dbt leaves its relation, which goes stale.",
)
MOVED_RELATION = Rule(
    "moved_relation", "removed", "drop_relation", "The same for a new alias, schema or database."
)
DEPRECATED_REMOVED = Rule(
    "deprecated_removed", "note", "drop_relation", "A model past its `deprecation_date` is removed."
)
RELATION_TAKEN_OVER = Rule(
    "relation_taken_over", "note", None, "Another node builds a removed one's relation."
)
READS_REMOVED = Rule(
    "reads_removed", "at_risk", "edit_sql", "A model spells out a relation that is no longer built."
)
TABLE_TO_VIEW = Rule(
    "table_to_view", "fails", "full_refresh", "dbt will not replace a BigQuery table with a view."
)
HISTORY_REBUILT = Rule(
    "history_rebuilt",
    "note",
    "keep_or_acknowledge",
    "An incremental table is rebuilt from now on, without rows that its sources no longer hold.",
)
DELTA_COLUMN_NAME = Rule(
    "delta_column_name", "fails", "edit_config", "A column's name needs Delta's column mapping."
)
CONFIGURATION_REFUSED = Rule(
    "configuration_refused",
    "fails",
    "full_refresh",
    "`on_configuration_change: fail` meets a change that dbt compares.",
)
LAYOUT_NOT_APPLIED = Rule(
    "layout_not_applied", "diverges", "full_refresh", "A new layout waits for a full refresh."
)

_BUILT = ("model", "snapshot", "seed")


def removed_relations(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    added = [uid for uid, edit in comparison.edits.items() if edit.kind == "added"]
    heirs = {old.unique_id: u for u in added if (old := comparison.naming.predecessor(u))}
    for uid in comparison.edits:
        old, new = comparison.base.nodes.get(uid), comparison.head.nodes.get(uid)
        if not (old and old.relation and old.resource_type in _BUILT) or (new and new.relation):
            continue
        name, relation = context.name(uid), quoted(str(old.relation))
        if uid in heirs:
            message = f"{name} is gone, and {context.name(heirs[uid])} now builds {relation}."
            yield from RELATION_TAKEN_OVER.findings(old, [uid], message)
            continue
        how = "becomes ephemeral" if new else _how_it_went(context, old, added)
        message = f"{name} {how}. dbt leaves {relation} in place, and it goes stale."
        fix = f"Move its readers, drop the relation, and acknowledge {name}."
        if (old.deprecation_date or "9999")[:10] <= context.today.isoformat():
            message = f"{name} is past its `deprecation_date` and {how}."
            yield from DEPRECATED_REMOVED.findings(old, [uid], message, f"Drop {relation}.")
        else:
            yield from REMOVED_RELATION.findings(old, [uid], message, fix)
        for reader in comparison.hard_coded.get(uid, ()):
            message = f"{context.name(reader)} names {relation} directly, and will get stale data."
            node, fix = comparison.head.nodes[reader], "Read a model through `ref`."
            yield from READS_REMOVED.findings(node, [uid], message, fix)


def _how_it_went(context: Context, old: Node, added: list[str]) -> str:
    nodes = context.comparison.head.nodes
    code = old.raw_code.split()
    twin = next((u for u in added if code and nodes[u].raw_code.split() == code), None)
    if twin is None:
        return "is no longer built"
    has_history = old.is_incremental or old.resource_type == "snapshot"
    return f"is likely renamed to {context.name(twin)}" + ", which starts afresh" * has_history


def moved_relation(context: Context, run: Forecast) -> Iterator[Entry]:
    old = run.old
    if old and old.relation and old.resource_type in _BUILT and run.plan.mode == "created":
        name = context.name(run.uid)
        history = (
            ", with its history," if old.is_incremental or old.resource_type == "snapshot" else ""
        )
        message = (
            f"{name} moves to a new relation. {quoted(str(old.relation))}{history} goes stale."
        )
        fix = f"Move its readers, drop the old relation, and acknowledge {name}."
        yield from MOVED_RELATION.findings(run.new, [run.uid], message, fix)


def materialization_changes(context: Context, run: Forecast) -> Iterator[Entry]:
    if run.old is None or run.plan.mode != "rebuilt":
        return
    old, new, name = run.old.config, run.new.config, context.name(run.uid)
    is_stuck = old.materialized in ("table", "incremental") and new.materialized == "view"
    if is_stuck and not context.adapter.view_replaces_table:
        if not new.full_refresh:
            message = f"{name} becomes a view, and dbt will not replace a BigQuery table with one."
            yield from TABLE_TO_VIEW.findings(run.new, [run.uid], message)
    elif run.old.is_incremental and not run.new.is_incremental:
        message = (
            f"{name} is rebuilt from now on, so rows that its sources no longer hold are lost."
        )
        fix = "Keep a copy of the table if its sources do not hold all history."
        yield from HISTORY_REBUILT.findings(run.new, [run.uid], message, fix)


def refused_column_names(context: Context, run: Forecast) -> Iterator[Entry]:
    was, config = run.old and run.old.config.materialized, run.new.config
    if not (was == "view" and config.materialized in ("table", "incremental") and run.sql.after):
        return
    refused = set(context.adapter.refused_characters(config))
    if odd := [c.name for c in run.sql.after.columns if not refused.isdisjoint(c.name)]:
        name = context.name(run.uid)
        message = f"{name} becomes a Delta table, which refuses the name {quoted(odd[0])}."
        fix = "Set `tblproperties: {delta.columnMapping.mode: name}`."
        yield from DELTA_COLUMN_NAME.findings(run.new, [run.uid], message, fix, odd)


def layout_changes(context: Context, run: Forecast) -> Iterator[Entry]:
    if run.old is None:
        return
    old, new, adapter = run.old.config, run.new.config, context.adapter
    changed = {*changed_settings(old, new)} & {*adapter.layout} - {*adapter.applied_layout(new)}
    if not changed:
        return
    name = context.name(run.uid)
    setting = "`cluster_by`" if changed == {"cluster_by"} else "`partition_by`"
    if new.materialized in adapter.managed and old.materialized == new.materialized:
        if new.on_configuration_change == "fail":
            message = f"{setting} of {name} changes under `on_configuration_change: fail`."
            yield from CONFIGURATION_REFUSED.findings(run.new, [run.uid], message)
    elif run.plan.mode in ("incremental", "snapshot"):
        message = f"{name} keeps its old layout: a normal run does not apply a new {setting}."
        yield from LAYOUT_NOT_APPLIED.findings(run.new, [run.uid], message)
