"""`cost-pipeline backup`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="The archive to write, such as store.tar.gz.")],
) -> None:
    """Save the ledger, baselines and check history in one archive, while other commands run."""
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.ledger.backup import backup
    from cost_pipeline.workflows.saved_state import last_saved

    backup(last_saved(load_settings()).home, file)
    print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). It is as private as your SQL.")
