"""The report's list of changed nodes, each with the statements that the next run sends for it."""

from collections.abc import Iterable, Iterator, Mapping

from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.forecast import NO_CAUSES, Forecast
from cost_pipeline.check.next_run.plans import plan_for
from cost_pipeline.check.report import Change, Operation

_OBJECTS = {"incremental": "TABLE", "seed": "TABLE", "snapshot": "TABLE", "": "VIEW"}


def describe_changes(
    comparison: Comparison, forecasts: Mapping[str, Forecast], uids: Iterable[str]
) -> tuple[Change, ...]:
    exposed: dict[str, list[str]] = {}
    for consumer in comparison.head.consumers.values():
        for use in consumer.uses if consumer.kind == "exposure" else ():
            exposed.setdefault(use.node, []).append(consumer.unique_id)
    return tuple(_change(comparison, uid, forecasts.get(uid), exposed) for uid in uids)


def _change(
    comparison: Comparison, uid: str, run: Forecast | None, exposed: dict[str, list[str]]
) -> Change:
    edit, node = comparison.edits[uid], comparison.node(uid)
    assert node
    if edit.kind == "removed":
        graph = comparison.base_graph
        is_left = node.relation and node.resource_type != "source"
        operations: tuple[Operation, ...] = (Operation("LEFT IN PLACE"),) if is_left else ()
    else:
        graph, old = comparison.graph, comparison.base.nodes.get(uid)
        # A node that only inlines a harmless edit was not followed.
        plan = plan_for(old, node, comparison.adapter)
        run = run or Forecast(node, old, edit, plan, (), NO_CAUSES)
        operations = tuple(_operations(run, comparison.adapter))
    below = graph.descendants([uid])
    return Change(
        node=uid,
        kind=edit.kind,
        operations=operations,
        reasons=edit.reasons,
        file=node.path,
        materialized=node.config.materialized,
        columns_added=tuple(c.name for c in run.diff.added.values()) if run else (),
        columns_removed=tuple(c.name for c in run.diff.removed.values()) if run else (),
        columns_retyped=tuple(new.name for _, new in run.diff.retyped.values()) if run else (),
        descendants=tuple(sorted(u for u in below if u.startswith(("model.", "snapshot.")))),
        exposures=tuple(sorted({e for u in exposed.keys() & {uid, *below} for e in exposed[u]})),
    )


def sql_object(materialized: str) -> str:
    """`TABLE` for `incremental`, `MATERIALIZED VIEW` for `materialized_view`, and so on."""
    return _OBJECTS.get(materialized, materialized.upper().replace("_", " "))


def _operations(run: Forecast, adapter: Adapter) -> Iterator[Operation]:
    plan, config = run.plan, run.new.config
    if plan.mode == "inlined" or run.new.resource_type == "source":
        return
    made = sql_object(config.materialized)
    if plan.mode == "created":
        yield Operation(f"CREATE {made}")
    elif plan.mode == "rebuilt":
        assert run.old
        old, was = run.old.config, sql_object(run.old.config.materialized)
        is_relaid = (old.partition_by, old.cluster_by) != (config.partition_by, config.cluster_by)
        is_stuck = not (adapter.view_replaces_table or config.full_refresh)
        if is_stuck and (was, made) == ("TABLE", "VIEW"):
            yield Operation("FAIL")
        elif was != made or (is_relaid and adapter.new_layout_drops_table and made != "VIEW"):
            yield from (Operation(f"DROP {was}"), Operation(f"CREATE {made}"))
        else:
            yield Operation(f"CREATE OR REPLACE {made}")
    elif run.outcome.is_refused:
        yield Operation("FAIL")
    elif plan.mode == "frozen":
        yield Operation(f"REFRESH {made}")
    elif plan.mode == "reloaded":
        yield Operation("TRUNCATE + INSERT")
    else:
        yield from _alterations(run, adapter)
        yield Operation("MERGE" if plan.mode == "snapshot" else plan.strategy.operation)


def _alterations(run: Forecast, adapter: Adapter) -> Iterator[Operation]:
    plan, diff = run.plan, run.diff
    if plan.added == "applied":
        yield from (Operation("ADD COLUMN", column.name) for column in diff.added.values())
    if plan.removed == "applied":
        yield from (Operation("DROP COLUMN", column.name) for column in diff.removed.values())
    if plan.retyped == "applied":
        how = adapter.alter_type_operation
        yield from (Operation(how, new.name) for _, new in diff.retyped.values())
