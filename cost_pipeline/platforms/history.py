"""What every platform offers the ledger: its source tables, read a window at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Any, Protocol

from cost_pipeline.platforms.errors import WarehouseError

if TYPE_CHECKING:
    from pyarrow import RecordBatch


@dataclass(frozen=True)
class Window:
    """Whole UTC days, up to but not including `end`."""

    start: date
    end: date

    @property
    def times(self) -> tuple[datetime, datetime]:
        return datetime.combine(self.start, time(), UTC), datetime.combine(self.end, time(), UTC)


class History(Protocol):
    """Making one opens no connection: the first `read` does."""

    def scopes(self, table: str) -> tuple[str, ...]:
        """The parts of a table that are read, and can fail, apart: BigQuery's `project/region`."""

    def read(self, table: str, scope: str, window: Window) -> Iterator["RecordBatch"]:
        """The rows that arrived in the window, with the ledger's column names."""


def counted(
    platform: str, batches: Iterable["RecordBatch"], total: int | None
) -> Iterator["RecordBatch"]:
    """The batches, and then an error unless they held as many rows as the service announced."""
    received = 0
    for batch in batches:
        received += batch.num_rows
        yield batch
    if received != (total or 0):
        raise WarehouseError(platform, "failed", f"{received} of {total} rows arrived")


def rows_of(batches: Iterable["RecordBatch"]) -> list[dict[str, Any]]:
    return [row for batch in batches for row in batch.to_pylist()]
