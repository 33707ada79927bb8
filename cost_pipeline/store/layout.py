"""Where the ledger's files are, under the home and in the package."""

import os
from pathlib import Path

DUCKDB_SETTINGS = {
    "memory_limit": "2500MB",
    "threads": str(min(os.cpu_count() or 1, 8)),
    "preserve_insertion_order": "false",
    # Rows are compressed while they are still in the processor's cache, and only once.
    "write_buffer_row_group_count": "1",
    "checkpoint_threshold": "256MB",
}
"""For loads and builds. Past the limit DuckDB spills to disk, but each thread needs its share."""


def ledger_file(home: Path) -> Path:
    return home / "ledger.duckdb"


def marts_folder(home: Path) -> Path:
    return home / "marts"


def status_file(home: Path) -> Path:
    return marts_folder(home) / "source_status.parquet"


def dbt_project_folder() -> Path:
    """The project is inside an installed package, and beside the package in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "dbt_project"
    return installed if installed.is_dir() else package.parent / "dbt_project"
