"""How large a column will be that a table does not have yet."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

from cost_pipeline.check.cost.amounts import ZERO, Range
from cost_pipeline.check.cost.dry_run.runner import DryRuns, NoScanError
from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.check.cost.reads import width
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.inlining import quoted


class ColumnSizes:
    def __init__(self, comparison: Comparison, dry_runs: DryRuns) -> None:
        self._comparison = comparison
        self._dry_runs = dry_runs

    def new_column(self, uid: str, column: Field, table: str) -> Range:
        """The bytes that a new column will add to `table`.

        If it is copied from a parent, it is measured there. Otherwise it is taken to be as large as
        the average of the table's columns whose types are as wide.
        """
        existing = self._dry_runs.whole(table).fields
        size = None
        with suppress(NoScanError):  # The parent may be gaining the column too.
            size = self._as_in_parent(uid, column.name, table, existing)
        if size is None:
            alike = [f for f in existing if _width(f) == _width(column)] or existing
            size = self.size(table, (f.name for f in alike)) / len(alike)
        return Range.around(size, 0, 2 * size)

    def growth(self, node: Node, table: str, selected: tuple[Field, ...]) -> Decimal:
        """The factor by which an incremental table grows once `on_schema_change` has added and
        dropped columns to match its query."""
        if node.config.on_schema_change not in ("append_new_columns", "sync_all_columns"):
            return Decimal(1)
        stored = self._dry_runs.whole(table)
        old, new = ({f.name.lower(): f for f in row} for row in (stored.fields, selected))
        added = (self.new_column(node.unique_id, new[key], table) for key in new.keys() - old)
        change = sum((size.expected or ZERO for size in added), ZERO)
        if node.config.on_schema_change == "sync_all_columns" and (dropped := old.keys() - new):
            change -= self.size(table, sorted(dropped))
        return Decimal(1) + change / stored.bytes if stored.bytes else Decimal(1)

    def _as_in_parent(
        self, uid: str, name: str, table: str, existing: tuple[Field, ...]
    ) -> Decimal | None:
        """The size of the parent's column, scaled by the share of its rows that the table keeps.

        That share is measured on a column that both have: if `id` takes 1 GB here and 4 GB in the
        parent, a new column of 8 GB in the parent will take 2 GB here.
        """
        if (origin := self._origin(uid, name)) is None:
            return None
        parent = self._comparison.production_name(origin[0])
        for field in existing:
            shared = self._origin(uid, field.name)
            if parent and shared and shared[0] == origin[0] and field.name != name:
                theirs = self.size(parent, [shared[1]])
                ours = self.size(table, [field.name])
                return self.size(parent, [origin[1]]) * ours / theirs if theirs else None
        return None

    def _origin(self, uid: str, name: str) -> tuple[str, str] | None:
        """The parent and column that this column is an unchanged copy of, if any."""
        bound = self._comparison.bound("head", uid)
        column = bound.shape.find(name.lower()) if bound else None
        return min(column.origins) if column and column.plain and column.origins else None

    def size(self, table: str, columns: Iterable[str]) -> Decimal:
        names = ", ".join(quoted(name, self._dry_runs.dialect) for name in columns)
        return Decimal(self._dry_runs.scan(f"SELECT {names} FROM {table}").bytes or 0)


def _width(column: Field) -> int:
    return width("array" if column.mode == "REPEATED" else column.data_type)
