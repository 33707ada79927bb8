"""What about a stored table its readers pay for: its columns, its layout and its period."""

from cost_pipeline.check.comparison import Comparison
from cost_pipeline.check.cost.reads import time_filters
from cost_pipeline.check.cost.walks import SIDES, node_on
from cost_pipeline.check.statements import Side
from cost_pipeline.sql.types import is_known
from cost_pipeline.sql.volume import windows


def reads_as_before(comparison: Comparison, uid: str) -> bool:
    return all(
        keeps(comparison, uid) for keeps in (keeps_its_columns, keeps_its_layout, keeps_its_period)
    )


def keeps_its_columns(comparison: Comparison, uid: str) -> bool:
    """It is shown to select columns of the same names and known types on both sides."""
    before, after = (comparison.bound(side, uid) for side in SIDES)
    if before is None or after is None:
        return uid not in comparison.edits
    old, new = before.shape, after.shape
    return (
        old.by_key.keys() == new.by_key.keys()
        and [rest.excluded for rest in old.rests] == [rest.excluded for rest in new.rests]
        and (not new.is_open or new.starred.isdisjoint(comparison.edits))
        and all(
            column.type == new.by_key[key].type or not is_known(new.by_key[key].type)
            for key, column in old.by_key.items()
        )
    )


def keeps_its_layout(comparison: Comparison, uid: str) -> bool:
    base, head = (node_on(comparison, side, uid) for side in SIDES)
    return (
        base is None
        or head is None
        or (
            (base.config.partition_by, base.config.cluster_by)
            == (head.config.partition_by, head.config.cluster_by)
        )
    )


def keeps_its_period(comparison: Comparison, uid: str) -> bool:
    """A table that is rebuilt whole holds the days that its time filters keep."""
    nodes = [node_on(comparison, side, uid) for side in SIDES]
    is_rebuilt = all(node and node.config.materialized == "table" for node in nodes)
    if not (is_rebuilt and uid in comparison.edits and comparison.edits[uid].sql_changed):
        return True

    def period(side: Side) -> object:
        bound = comparison.bound(side, uid)
        parents = (node_on(comparison, side, each.node) for each in bound.filters) if bound else ()
        filtered = {
            parent.unique_id
            for parent in parents
            if bound and parent and time_filters(bound, parent)
        }
        return filtered, windows(comparison.sql(side, uid).full or "", comparison.dialect)

    return period("base") == period("head")
