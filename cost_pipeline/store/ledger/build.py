"""Brings the ledger up to date: lock, plan the changed days, run dbt, publish."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

from cost_pipeline.settings import Settings
from cost_pipeline.store.database import Connection, has_table, transaction
from cost_pipeline.store.ingest import source_status
from cost_pipeline.store.ingest.source_table import Tables
from cost_pipeline.store.ledger import changed_days as changes
from cost_pipeline.store.ledger import pricing_inputs
from cost_pipeline.store.ledger.dbt import LedgerDbt, ledger_dbt
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.ledger.publishing import publish
from cost_pipeline.store.ledger.retention import forget
from cost_pipeline.store.queries.marts import is_whole


def update_ledger(settings: Settings, tables: Tables) -> bool:
    """Build and publish what has changed. False means that nothing had."""
    ledger = Ledger(settings.home, tables)
    with ledger.database.lock():
        if is_whole(settings.home) and not ledger.is_stale(settings):
            return False
        with building(settings, tables) as dbt:
            dbt.run(*dbt.build_args, "--no-write-json")
    return True


@contextmanager
def building(settings: Settings, tables: Tables) -> Iterator[LedgerDbt]:
    """Hold the ledger while the caller runs dbt.

    Days stay marked until they are published, so a build that fails or is killed is done again.
    """
    home, keep_days = settings.home, settings.ledger.keep_days
    ledger = Ledger(home, tables)
    with ledger.database.lock():
        if keep_days:
            forget(home, datetime.now(UTC).date() - timedelta(keep_days), tables)
        with ledger.connect() as connection, transaction(connection):
            _prepare(connection, settings)
            left_out = _unused_platforms(connection, tables)
        yield ledger_dbt(home, left_out)
        with ledger.connect() as connection:
            source_status.publish(connection, home, tables)
            publish(connection, settings, changes.changed_months(connection))
            with transaction(connection):
                changes.mark_built(connection)


def _prepare(connection: Connection, settings: Settings) -> None:
    changes.mark_stale(connection)
    fingerprint = pricing_inputs.fingerprint(settings)
    if connection.execute("select built_with from raw.progress").fetchall() != [(fingerprint,)]:
        _drop_models(connection)
        pricing_inputs.write(connection, settings)
        changes.mark_days_from(connection, date.min)
        connection.execute("update raw.progress set built_with = ?", [fingerprint])
    _mark_converted_estimates(connection)
    changes.define_windows(connection)


def _mark_converted_estimates(connection: Connection) -> None:
    """Where the bill is not in dollars, estimates follow its newest exchange rate."""
    if has_table(connection, "dim_days"):
        estimated = """(
            select day as first_day, day as last_day, 0 as added from main.dim_days
            where platform in (select platform from main.dim_days where currency != 'USD')
                and (bill is null or estimated_cost != 0 or has_unknown_cost)
        )"""
        changes.mark_days(connection, estimated)


def _unused_platforms(connection: Connection, tables: Tables) -> tuple[str, ...]:
    """Those with no rows. One with models, here or from its warehouse, is still built."""
    models = connection.execute("select table_name from information_schema.tables")
    built = [name for (name,) in models.fetchall()]
    used = {
        table.platform
        for table in tables.values()
        if any(re.match(f"(stg|fct)_{table.platform}_", name) for name in built)
        or connection.execute(f"select 1 from raw.{table.name} limit 1").fetchall()
    }
    return tuple(sorted({table.platform for table in tables.values()} - used))


def _drop_models(connection: Connection) -> None:
    models = connection.execute("""
        select if(table_type = 'VIEW', 'view', 'table'), table_name from information_schema.tables
        where table_catalog = current_database() and table_schema = 'main'
            and table_name != 'store_format'
    """)
    for kind, name in models.fetchall():
        connection.execute(f'drop {kind} main."{name}"')
