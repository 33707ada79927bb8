"""What `--execute` compares, and within which caps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataOptions:
    columns: tuple[str, ...] = ()
    """Count the rows for each value of these."""
    max_values: int = 20
    key: tuple[str, ...] = ()
    """By default the model's `unique_key`, or the column of a `unique` test."""
    max_bytes: int = 200 * 2**30
    """On BigQuery, the most that all the queries together may bill."""
    max_seconds: float = 300
    """Elsewhere, the longest that one query may run."""
    increment: bool = False
    """Compare what an incremental model's next run selects, not all of its rows."""
