"""Relations that are left behind, or that change their kind or layout."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.rules.context import Context, findings
from cost_pipeline.check.rules.rule import Entry, quoted, refresh_advice
from cost_pipeline.manifest.project import Node

_BUILT = ("model", "snapshot", "seed")
_LAYOUT = ("partition_by", "partition_granularity", "cluster_by")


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
            yield from findings("relation_taken_over", "note", old, [uid], message, "")
            continue
        how = "becomes ephemeral" if new else _how_it_went(context, old, added)
        message = f"{name} {how}. dbt leaves {relation} in place, and it goes stale."
        fix = f"Move its readers, drop the relation, and acknowledge {name}."
        if (old.deprecation_date or "9999")[:10] <= context.today.isoformat():
            message = f"{name} is past its `deprecation_date` and {how}."
            yield from findings(
                "deprecated_removed", "note", old, [uid], message, f"Drop {relation}."
            )
        else:
            yield from findings("removed_relation", "removed", old, [uid], message, fix)
        for reader in comparison.hard_coded.get(uid, ()):
            message = f"{context.name(reader)} names {relation} directly, and will get stale data."
            node, fix = comparison.head.nodes[reader], "Read a model through `ref`."
            yield from findings("reads_removed", "at_risk", node, [uid], message, fix)


def _how_it_went(context: Context, old: Node, added: list[str]) -> str:
    nodes = context.comparison.head.nodes
    code = old.raw_code.split()
    twin = next((u for u in added if code and nodes[u].raw_code.split() == code), None)
    if twin is None:
        return "is no longer built"
    has_history = old.is_incremental or old.resource_type == "snapshot"
    return f"is likely renamed to {context.name(twin)}" + ", which starts afresh" * has_history


def moved_relation(context: Context, run: NodeRun) -> Iterator[Entry]:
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
        yield from findings("moved_relation", "removed", run.new, [run.uid], message, fix)


def materialization_changes(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.old is None or run.plan.mode != "rebuilt":
        return
    was, kind, name = (
        run.old.config.materialized,
        run.new.config.materialized,
        context.name(run.uid),
    )
    if was in ("table", "incremental") and kind == "view" and context.dialect == "bigquery":
        if not run.new.config.full_refresh:
            message = f"{name} becomes a view, and dbt will not replace a BigQuery table with one."
            fix = refresh_advice(run.new)
            yield from findings("table_to_view", "fails", run.new, [run.uid], message, fix)
    elif run.old.is_incremental and not run.new.is_incremental:
        message = (
            f"{name} is rebuilt from now on, so rows that its sources no longer hold are lost."
        )
        fix = "Keep a copy of the table if its sources do not hold all history."
        yield from findings("history_rebuilt", "note", run.new, [run.uid], message, fix)
    if context.dialect == "databricks" and was == "view" and kind in ("table", "incremental"):
        columns = run.after.columns if run.after else ()
        odd = [c.name for c in columns if set(c.name) & set(" \t\n,;{}()=")]
        if odd and not run.new.config.column_mapping:
            message = f"{name} becomes a Delta table, which refuses the name {quoted(odd[0])}."
            fix = "Set `tblproperties: {delta.columnMapping.mode: name}`."
            yield from findings("delta_column_name", "fails", run.new, [run.uid], message, fix, odd)


def layout_changes(context: Context, run: NodeRun) -> Iterator[Entry]:
    if run.old is None or context.dialect not in ("bigquery", "databricks", "snowflake"):
        return
    old, new, name = run.old.config, run.new.config, context.name(run.uid)
    changed = [setting for setting in _LAYOUT if getattr(old, setting) != getattr(new, setting)]
    if context.dialect == "databricks" and "liquid_clustered_by" in new.other:
        changed = [setting for setting in changed if setting != "cluster_by"]
    if context.dialect == "snowflake":
        changed = [setting for setting in changed if setting == "cluster_by"]
    if not changed:
        return
    setting = "`cluster_by`" if changed == ["cluster_by"] else "`partition_by`"
    is_managed = new.materialized in ("materialized_view", "dynamic_table", "streaming_table")
    if is_managed and old.materialized == new.materialized:
        if new.on_configuration_change == "fail":
            message = f"{setting} of {name} changes under `on_configuration_change: fail`."
            fix = refresh_advice(run.new)
            yield from findings("configuration_refused", "fails", run.new, [run.uid], message, fix)
    elif run.plan.mode in ("incremental", "snapshot"):
        message = f"{name} keeps its old layout: a normal run does not apply a new {setting}."
        fix = refresh_advice(run.new)
        yield from findings("layout_not_applied", "diverges", run.new, [run.uid], message, fix)
