"""`cost-pipeline export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")],
    focus: Annotated[
        Literal["csv", "parquet"] | None,
        typer.Option(help="Write one FOCUS 1.2 file instead, with each cost's team and workload."),
    ] = None,
) -> None:
    """Write the ledger to files, for a warehouse, a BI tool or a FinOps tool."""
    from cost_pipeline.render.formats.terminal import text_table
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.queries.exports import export_marts
    from cost_pipeline.store.queries.focus import export_focus
    from cost_pipeline.store.queries.marts import open_marts
    from cost_pipeline.words import count
    from cost_pipeline.workflows.saved_state import last_saved

    with open_marts(last_saved(load_settings()).home) as marts:
        file = export_focus(marts, folder, focus) if focus else None
        written = {file.path: file.rows} if file else export_marts(marts, folder)
    rows = [(str(path), f"{number:,}") for path, number in written.items()]
    print(text_table([("File", "Rows"), *rows], numbers=(1,)))
    if file and file.left_out:
        print(
            f"\nNote: FOCUS holds only what is billed. Left out: {count(file.left_out, 'row')} of "
            "estimated or unknown cost, which `cost-pipeline costs` shows."
        )
