"""What a data diff asks of a warehouse."""

from typing import Any, Protocol

from cost_pipeline.check.cost.estimator import Field


class Workbench(Protocol):
    """Safe to share between threads. A failure raises `WarehouseError`."""

    dialect: str

    def has(self, relation_name: str) -> bool: ...

    def describe(self, sql: str) -> tuple[Field, ...]:
        """A query's columns, without running it."""
        ...

    def aggregate(self, sql: str) -> list[dict[str, Any]]:
        """Validate a query, then run it within the cap."""
        ...
