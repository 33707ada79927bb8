"""The report's list of changed nodes: what the next run sends for each, and what lies below it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from cost_pipeline.check.adapters.adapter import Adapter
from cost_pipeline.check.next_run.column_diff import UNKNOWN_COLUMNS, ColumnDiff
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.plans import plan_for
from cost_pipeline.check.report import Change, Operation
from cost_pipeline.manifest.graph import Graph

_OBJECTS = {"incremental": "TABLE", "seed": "TABLE", "snapshot": "TABLE", "": "VIEW"}
_MOST_DESCENDANTS = 250_000
"""In all of a report's lists together, which would otherwise grow with the square of a project."""


class _Downstream:
    """What lies below each of some nodes. A set of nodes is an integer with one bit for each, so
    that 10,000 sets of 10,000 take 12 MB."""

    def __init__(self, comparison: Comparison, graph: Graph, uids: Sequence[str]) -> None:
        reached = {*uids, *graph.descendants(uids)}
        self._models = sorted(u for u in reached if u.startswith(("model.", "snapshot.")))
        exposures = (c for c in comparison.head.consumers.values() if c.kind == "exposure")
        uses = [(c.unique_id, use.node) for c in exposures for use in c.uses if use.node in reached]
        self._exposures = sorted({exposure for exposure, _ in uses})
        places = {uid: place for place, uid in enumerate(self._models)}
        exposure_places = {uid: place for place, uid in enumerate(self._exposures)}
        self._below, self._fed = dict.fromkeys(reached, 0), dict.fromkeys(reached, 0)
        for exposure, uid in uses:
            self._fed[uid] |= 1 << exposure_places[exposure]
        for uid in reversed(graph.in_build_order(reached)):
            for child in graph.children(uid):
                self._below[uid] |= self._below[child] | (
                    1 << places[child] if child in places else 0
                )
                self._fed[uid] |= self._fed[child]

    def count(self, uid: str) -> int:
        return self._below[uid].bit_count()

    def models(self, uid: str, most: int | None) -> tuple[str, ...]:
        return _members(self._below[uid], self._models, most)

    def exposures(self, uid: str) -> tuple[str, ...]:
        return _members(self._fed[uid], self._exposures, None)


def _members(bits: int, names: list[str], most: int | None) -> tuple[str, ...]:
    ones = itertools.islice(re.finditer("1", f"{bits:b}"[::-1]), most)
    return tuple(names[one.start()] for one in ones)


def describe_changes(
    comparison: Comparison, forecasts: Mapping[str, Forecast], uids: Sequence[str]
) -> tuple[Change, ...]:
    kept = [uid for uid in uids if uid in comparison.head.nodes]
    below = dict.fromkeys(kept, _Downstream(comparison, comparison.graph, kept))
    if removed := [uid for uid in uids if uid not in below]:
        below |= dict.fromkeys(removed, _Downstream(comparison, comparison.base_graph, removed))
    is_huge = sum(below[uid].count(uid) for uid in uids) > _MOST_DESCENDANTS
    most = max(_MOST_DESCENDANTS // len(uids), 1) if is_huge else None
    return tuple(_change(comparison, uid, forecasts.get(uid), below[uid], most) for uid in uids)


def _change(
    comparison: Comparison,
    uid: str,
    forecast: Forecast | None,
    below: _Downstream,
    most: int | None,
) -> Change:
    edit, node = comparison.edits[uid], comparison.node(uid)
    assert node
    if edit.kind == "removed":
        is_left = node.relation and node.resource_type != "source"
        operations: tuple[Operation, ...] = (Operation("LEFT IN PLACE"),) if is_left else ()
    else:
        # A node that only inlines a harmless edit was not followed.
        old = comparison.naming.predecessor(uid)
        forecast = forecast or Forecast(node, old, edit, plan_for(comparison, node), ())
        operations = tuple(_operations(forecast, comparison.adapter))
    diff = forecast.diff if forecast else ColumnDiff()
    return Change(
        node=uid,
        kind=edit.kind,
        operations=operations,
        reasons=edit.reasons,
        file=node.path,
        materialized=node.config.materialized,
        columns_added=tuple(c.name for c in diff.added.values() if c.name),
        columns_removed=tuple(c.name for c in diff.removed.values() if c.name),
        columns_retyped=tuple(new.name for _, new in diff.retyped.values() if new.name),
        columns_recomputed=tuple(
            new.name for _, new in diff.revalued.values() if new.name not in ("", UNKNOWN_COLUMNS)
        ),
        descendants=below.models(uid, most),
        downstream=below.count(uid),
        exposures=below.exposures(uid),
    )


def sql_object(materialized: str) -> str:
    """`TABLE` for `incremental`, `MATERIALIZED VIEW` for `materialized_view`, and so on."""
    return _OBJECTS.get(materialized, materialized.upper().replace("_", " "))


def _operations(forecast: Forecast, adapter: Adapter) -> Iterator[Operation]:
    plan, config = forecast.plan, forecast.new.config
    if plan.mode == "inlined" or forecast.new.resource_type == "source":
        return
    made = sql_object(config.materialized)
    if plan.mode == "created":
        yield Operation(f"CREATE {made}")
    elif plan.mode == "rebuilt":
        assert forecast.old
        old, was = forecast.old.config, sql_object(forecast.old.config.materialized)
        is_relaid = (old.partition_by, old.cluster_by) != (config.partition_by, config.cluster_by)
        if was != made or (is_relaid and adapter.new_layout_drops_table and made != "VIEW"):
            yield from (Operation(f"DROP {was}"), Operation(f"CREATE {made}"))
        else:
            yield Operation(f"CREATE OR REPLACE {made}")
    elif plan.mode == "refused" or forecast.outcome.is_refused:
        yield Operation("FAIL")
    elif plan.mode == "frozen":
        yield Operation(f"REFRESH {made}")
    elif plan.mode == "reloaded":
        yield Operation("TRUNCATE + INSERT")
    else:
        yield from _alterations(forecast, adapter)
        yield Operation("MERGE" if plan.mode == "snapshot" else plan.strategy.operation)


def _alterations(forecast: Forecast, adapter: Adapter) -> Iterator[Operation]:
    plan, diff = forecast.plan, forecast.diff
    if plan.added == "applied":
        yield from (Operation("ADD COLUMN", column.name) for column in diff.added.values())
    if plan.removed == "applied":
        yield from (Operation("DROP COLUMN", column.name) for column in diff.removed.values())
    if plan.retyped == "applied":
        how = adapter.alter_type_operation
        yield from (Operation(how, new.name) for _, new in diff.retyped.values())
