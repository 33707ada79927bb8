"""Copies the published marts out, as one Parquet file each."""

from pathlib import Path

from cost_pipeline.atomic_files import replacing
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.marts import Marts


def export_marts(marts: Marts, folder: Path) -> dict[Path, int]:
    """Write each mart to `folder`, and give the rows in each file."""
    rows = {}
    for name in marts.names:
        file = folder / f"{name}.parquet"
        with replacing(file) as draft:
            [(rows[file],)] = marts.connection.execute(
                f"copy {name} to {sql_string(draft)} (format parquet, compression zstd)"
            ).fetchall()
    return rows
