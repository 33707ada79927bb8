"""The conditions by which an incremental model picks the rows of a normal run."""

from dataclasses import dataclass

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.stored_table import keys_of
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql import tree
from cost_pipeline.sql.kept_days import Conditions, is_timed, row_selects
from cost_pipeline.sql.moments import LATEST_PARTITION
from cost_pipeline.sql.shapes import Shape

_UNIT_OF_TYPE = {"DATE": "day", "TIMESTAMP": "second", "TIMESTAMPTZ": "second"}
_UNIT_OF_PARTITION_TYPE = {"date": "day", "timestamp": "second", "datetime": "second"}


@dataclass(frozen=True)
class IncrementalFilter:
    selects: list[tree.Select]
    """Those whose rows reach the result."""
    own: Conditions | None
    """The conditions that a full refresh lacks. None if its SQL is not known."""

    @property
    def conditions(self) -> Conditions:
        return tuple(c for select in self.selects for c in tree.conjuncts(select.where))

    @property
    def by_time(self) -> list[Conditions]:
        """The conditions on time of each SELECT that has any. One that a full refresh has too, as
        in a lookup of today's rates, counts only if there is no other."""
        found = [tuple(filter(is_timed, tree.conjuncts(each.where))) for each in self.selects]
        own = [each for each in found if not set(each).isdisjoint(self.own or ())]
        return own or list(filter(None, found))


def filter_of(comparison: Comparison, side: Side, node: Node) -> IncrementalFilter | None:
    """None if the SQL of a normal run is not known."""
    forms = comparison.statements.own(side, node.unique_id)
    full, normal = (comparison.queries.get(sql) if sql else "" for sql in forms)
    if isinstance(normal, str):
        return None
    found = IncrementalFilter(row_selects(normal), None)
    if isinstance(full, str):
        return found
    shared = set(IncrementalFilter(row_selects(full), None).conditions)
    return IncrementalFilter(found.selects, tuple(c for c in found.conditions if c not in shared))


def column_units(node: Node, shape: Shape) -> dict[str, str]:
    """What each column is a whole number of, where that is known: a day for a date."""
    units = {c.key: _UNIT_OF_TYPE[c.type] for c in shape.columns if c.type in _UNIT_OF_TYPE}
    config = node.config
    unit = _UNIT_OF_PARTITION_TYPE.get(config.option("partition_by.data_type") or "date")
    if unit and len(config.partition_by) == 1:
        [key] = keys_of(config.partition_by)
        units[LATEST_PARTITION.path[0]] = units.setdefault(key, unit)
    return units
