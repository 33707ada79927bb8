"""`cost-pipeline export`."""

from pathlib import Path
from typing import Annotated

import typer


def command(folder: Annotated[Path, typer.Argument(help="Where to write the files.")]) -> None:
    """Write each mart of the ledger to a Parquet file, for a warehouse or a BI tool."""
    from cost_pipeline.render.formats.terminal import text_table
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.queries.marts import open_marts
    from cost_pipeline.store.queries.parquet_export import export_marts
    from cost_pipeline.workflows.saved_state import last_saved

    with open_marts(last_saved(load_settings()).home) as marts:
        written = export_marts(marts, folder)
    rows = [(str(file), f"{count:,}") for file, count in written.items()]
    print(text_table([("File", "Rows"), *rows], numbers=(1,)))
