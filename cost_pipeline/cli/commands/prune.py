"""`cost-pipeline prune`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cost_pipeline.errors import InputError


def command(
    before: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="The first day to keep.")
    ],
) -> None:
    """Delete older bills, queries, merges and checks for good. Consider `backup` first."""
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.build import update_ledger
    from cost_pipeline.store.retention import forget

    if before.date() > datetime.now(UTC).date():
        raise InputError(f"{before:%Y-%m-%d} is in the future.", "Give the first day to keep.")
    settings = load_settings()
    deleted = forget(settings.home, before.date())
    if deleted:
        update_ledger(settings.home, settings.ledger)
    print(f"Deleted {deleted:,} source rows, and the merges and checks, before {before:%Y-%m-%d}.")
