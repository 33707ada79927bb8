"""`cost-pipeline prune`."""

from datetime import UTC, date, datetime
from typing import Annotated

from cost_pipeline.cli.options import day_option
from cost_pipeline.errors import InputError


def command(before: Annotated[date, day_option("The first day to keep.")]) -> None:
    """Delete older bills, queries, merges and checks for good. Consider `backup` first."""
    from cost_pipeline.platforms.registry import TABLES
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.ledger.backup import require_store
    from cost_pipeline.store.ledger.build import update_ledger
    from cost_pipeline.store.ledger.retention import forget
    from cost_pipeline.workflows.bucket_state import where_the_state_is

    if before > datetime.now(UTC).date():
        raise InputError(f"{before} is in the future.", "Give the first day to keep.")
    with where_the_state_is(load_settings()) as settings:
        require_store(settings.home)
        deleted = forget(settings.home, before, TABLES)
        if deleted:
            update_ledger(settings, TABLES)
    print(f"Deleted {deleted:,} rows, and the merges and checks, before {before}.")
