"""Brings the ledger up to date: lock, plan the changed days, run dbt, publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.database import Connection, has_table, transaction
from cost_pipeline.store.ingest import source_status
from cost_pipeline.store.ingest.source_table import Tables
from cost_pipeline.store.ledger import changed_days as changes
from cost_pipeline.store.ledger import pricing_inputs
from cost_pipeline.store.ledger.dbt import LedgerDbt, ledger_dbt
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.ledger.publishing import publish
from cost_pipeline.store.ledger.retention import forget
from cost_pipeline.store.queries.marts import has_marts


def update_ledger(home: Path, settings: LedgerSettings, tables: Tables) -> bool:
    """Build and publish what has changed. False means that nothing had."""
    ledger = Ledger(home, tables)
    with ledger.database.lock():
        if has_marts(home) and not ledger.is_stale(settings):
            return False
        with building(home, settings, tables) as dbt:
            dbt.run(*dbt.build_args, "--no-write-json")
    return True


@contextmanager
def building(home: Path, settings: LedgerSettings, tables: Tables) -> Iterator[LedgerDbt]:
    """Hold the ledger while the caller runs dbt.

    Days stay marked until they are published, so a build that fails or is killed is done again.
    """
    ledger = Ledger(home, tables)
    with ledger.database.lock():
        if settings.keep_days:
            forget(home, datetime.now(UTC).date() - timedelta(settings.keep_days), tables)
        with ledger.connect() as connection, transaction(connection):
            _prepare(connection, settings)
        yield ledger_dbt(home)
        with ledger.connect() as connection:
            source_status.publish(connection, home, tables)
            publish(connection, home, changes.changed_months(connection))
            with transaction(connection):
                changes.mark_built(connection)


def _prepare(connection: Connection, settings: LedgerSettings) -> None:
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
    is_converted = "from raw.bigquery_billing where currency != 'USD' limit 1"
    if has_table(connection, "dim_days") and connection.execute(is_converted).fetchall():
        estimated = """(
            select day as first_day, day as last_day, 0 as added from main.dim_days
            where platform = 'bigquery'
                and (bill is null or estimated_cost != 0 or has_unknown_cost)
        )"""
        changes.mark_days(connection, estimated)


def _drop_models(connection: Connection) -> None:
    models = connection.execute("""
        select if(table_type = 'VIEW', 'view', 'table'), table_name from information_schema.tables
        where table_catalog = current_database() and table_schema = 'main'
            and table_name != 'store_format'
    """)
    for kind, name in models.fetchall():
        connection.execute(f'drop {kind} main."{name}"')
