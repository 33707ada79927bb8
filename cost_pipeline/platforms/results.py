"""A query's result, as every warehouse's client hands it over."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from cost_pipeline.platforms.errors import WarehouseError


def counted(
    platform: str, batches: Iterable[pa.RecordBatch], total: int | None
) -> Iterator[pa.RecordBatch]:
    """The batches, and then an error unless they held as many rows as the service announced."""
    received = 0
    for batch in batches:
        received += batch.num_rows
        yield batch
    if received != (total or 0):
        raise WarehouseError(platform, "failed", f"{received} of {total} rows arrived")


def rows_of(batches: Iterable[pa.RecordBatch]) -> list[dict[str, Any]]:
    return [row for batch in batches for row in batch.to_pylist()]
