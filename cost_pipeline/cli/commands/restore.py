"""`cost-pipeline restore`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="An archive that `backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Move an existing store aside first.")
    ] = False,
) -> None:
    """Restore the store from a backup."""
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.ledger.backup import restore
    from cost_pipeline.workflows.saved_state import refuse_saved_elsewhere

    settings = load_settings()
    refuse_saved_elsewhere(settings)
    home = settings.home
    aside = restore(home, file, replace=replace)
    print(f"Restored {home}." + (f" The earlier store is in {aside}." if aside else ""))
