"""Deletes old history from the store."""

from datetime import date
from pathlib import Path

from cost_pipeline.store.database import Connection, transaction
from cost_pipeline.store.ingest.source_table import SourceTable, Tables
from cost_pipeline.store.ledger import warehouse_marts
from cost_pipeline.store.ledger.changed_days import mark_days, mark_stale
from cost_pipeline.store.ledger.dbt_project import platform_facts
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state import state_file as state


def forget(home: Path, before: date, tables: Tables) -> int:
    """Delete what is older in both databases, and count the ledger's rows among it."""
    state.prune(home, before)
    with Ledger(home, tables).connect() as connection, transaction(connection):
        return _delete_history(connection, before, tables)


def _delete_history(connection: Connection, before: date, tables: Tables) -> int:
    """Delete the rows of earlier billing days. Prices and states stay: later days need them."""
    deleted = warehouse_marts.delete_days(connection, before)
    for table in tables.values():
        if "snapshot_date" in table.key:
            _delete_snapshots(connection, table, before)
        elif table.days and not table.lasts:
            deleted += _delete_days(connection, table, *table.days, before)
    if deleted:
        mark_stale(connection)
    return deleted


def _delete_snapshots(connection: Connection, table: SourceTable, before: date) -> None:
    """The newest stays, however old."""
    connection.execute(
        f"""delete from raw.{table.name} where snapshot_date < ?
            and snapshot_date < (select max(snapshot_date) from raw.{table.name})""",
        [before],
    )


def _delete_days(
    connection: Connection, table: SourceTable, first: str, last: str, before: date
) -> int:
    facts, rows = platform_facts()[table.platform], f"raw.{table.name}"
    midnight = f"'{before} 00:00:00 {facts.get('time_zone', 'UTC')}'::timestamptz::timestamp"
    spans = f"select {first}::date as first_day, {last}::date as last_day"
    old = f"from {rows} where {last} < {midnight}"
    mark_days(connection, f"({spans}, -count(*) as added {old} group by all)")
    [(deleted,)] = connection.execute(f"delete {old}").fetchall()
    if facts.get("is_billed_by_uptime") and first in table.stored_columns.keys() - set(table.key):
        # A statement that ran past that midnight would keep its first day, with no bill.
        running = f"where {first} < {midnight}"
        mark_days(connection, f"({spans}, 0 as added from {rows} {running})")
        connection.execute(f"update {rows} set {first} = {midnight} {running}")
    return int(deleted)
