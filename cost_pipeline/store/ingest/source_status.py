"""When each source was last loaded, what it covers, and whether the last attempt failed."""

from datetime import UTC, datetime
from pathlib import Path

from cost_pipeline.atomic_files import replacing
from cost_pipeline.store.database import Connection, sql_string
from cost_pipeline.store.ingest.source_table import SourceTable
from cost_pipeline.store.layout import status_file

Window = tuple[datetime, datetime]

DDL = """
create table raw.source_status (
    source_table varchar, platform varchar, scope varchar, origin varchar,
    last_success_at timestamp, last_attempt_at timestamp, error varchar,
    covered_from timestamp, covered_until timestamp,
    primary key (source_table, scope, origin)
);
"""


def record(
    connection: Connection,
    table: SourceTable,
    origin: str,
    scope: str,
    window: Window | None,
    error: str | None = None,
) -> None:
    now = datetime.now(UTC)
    succeeded_at = now if error is None else None
    start, end = window or (None, None)
    connection.execute(
        """
        insert into raw.source_status values (?, ?, ?, ?, ?, ?, ?, ?, ?)
        on conflict do update set
            last_success_at = coalesce(excluded.last_success_at, last_success_at),
            last_attempt_at = excluded.last_attempt_at,
            error = excluded.error,
            covered_from = least(covered_from, excluded.covered_from),
            covered_until = greatest(covered_until, excluded.covered_until)
        """,
        [table.name, table.platform, scope, origin, succeeded_at, now, error, start, end],
    )


def publish(connection: Connection, home: Path) -> None:
    """Readers learn of a failed pull at once: there may be no build after it."""
    with replacing(status_file(home)) as draft:
        connection.execute(f"copy raw.source_status to {sql_string(draft)} (format parquet)")
