"""Copies the published marts out, as one Parquet file each."""

from pathlib import Path

import duckdb

from cost_pipeline.atomic_files import replacing
from cost_pipeline.errors import InputError
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.marts import Marts

_OPTIONS = {".parquet": "format parquet, compression zstd", ".csv": "format csv, header"}


def export_marts(marts: Marts, folder: Path) -> dict[Path, int]:
    """Write each mart to `folder`, and give the rows in each file."""
    files = {folder / f"{name}.parquet": name for name in marts.names}
    return {file: write_file(marts, f"from {name}", file) for file, name in files.items()}


def write_file(marts: Marts, query: str, file: Path) -> int:
    try:
        with replacing(file) as draft:
            [(rows,)] = marts.connection.execute(
                f"copy ({query}) to {sql_string(draft)} ({_OPTIONS[file.suffix]})"
            ).fetchall()
    except (OSError, duckdb.IOException) as error:
        raise InputError(
            f"Cannot write {file}: {getattr(error, 'strerror', None) or error}.",
            "Name a folder that you can write to, on a disk with free space.",
        ) from None
    return int(rows)
