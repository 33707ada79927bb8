"""Deletes old history from the store."""

from datetime import date
from pathlib import Path

from cost_pipeline.store.database import Connection, transaction
from cost_pipeline.store.ingest.source_table import Tables
from cost_pipeline.store.ledger import warehouse_marts
from cost_pipeline.store.ledger.changed_days import mark_days, mark_stale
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
        if table.days is None or table.lasts:
            continue
        first, last = table.days
        zone = "America/Los_Angeles" if table.platform == "bigquery" else "UTC"
        old = f"raw.{table.name} where {last} < '{before} 00:00:00 {zone}'::timestamptz::timestamp"
        spans = f"select {first}::date as first_day, {last}::date as last_day, -count(*) as added"
        mark_days(connection, f"({spans} from {old} group by all)")
        deleted += connection.execute(f"delete from {old}").fetchall()[0][0]
    _trim_running_statements(connection, before)
    connection.execute(
        """delete from raw.bigquery_storage where snapshot_date < ?
            and snapshot_date < (select max(snapshot_date) from raw.bigquery_storage)""",
        [before],
    )
    if deleted:
        mark_stale(connection)
    return deleted


def _trim_running_statements(connection: Connection, before: date) -> None:
    """One that ran past that midnight would keep its first day in the ledger, with no bill."""
    early = f"start_time < '{before}'"
    spans = f"select start_time::date as first_day, '{before}'::date as last_day, 0 as added"
    mark_days(connection, f"({spans} from raw.databricks_queries where {early})")
    connection.execute(f"update raw.databricks_queries set start_time = '{before}' where {early}")
