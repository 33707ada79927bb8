"""Loads rows atomically: the same rows again change nothing, and a change marks its days.

Rows are first appended under a load id that is not yet recorded, which lets DuckDB stream them to
disk. One small transaction then removes duplicates and records the id. Rows with a later id than
the recorded one belong to a load that failed, and are discarded whenever the ledger is opened.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from cost_pipeline.store.changes import mark_days, mark_days_from, mark_stale
from cost_pipeline.store.database import Connection
from cost_pipeline.store.exports import Input, UntidyError, explained
from cost_pipeline.store.scans import tidy_csv
from cost_pipeline.store.selection import select_rows
from cost_pipeline.store.source_table import SourceTable
from cost_pipeline.store.sources import TABLES


@dataclass(frozen=True)
class LoadResult:
    table: str
    rows_read: int
    rows_changed: int
    """The rows that were new, or replaced an older version."""
    first_day: date | None = None
    last_day: date | None = None


def discard_unfinished(connection: Connection) -> None:
    finished = _last_load(connection)
    for name in TABLES:
        connection.execute(f"delete from raw.{name} where load_id > {finished}")


def append(connection: Connection, inputs: Sequence[Input], scratch: Path) -> None:
    load_id = _last_load(connection) + 1
    for source in inputs:
        try:
            _insert(connection, source, load_id)
        except UntidyError:
            tidy = tidy_csv(source.name, source.scan, scratch)
            _insert(connection, replace(source, scan=tidy), load_id)


def _insert(connection: Connection, source: Input, load_id: int) -> None:
    table = source.table
    occurrence = (
        f"row_number() over (partition by {', '.join(table.key)})," if table.repeats else ""
    )
    with explained(source.name, source.scan.path):
        connection.execute(
            f"insert into raw.{table.name} select *, {occurrence} {load_id} "
            f"from ({select_rows(table, source.scan)})"
        )


def finish(connection: Connection, tables: Sequence[SourceTable]) -> list[LoadResult]:
    """Make the appended rows part of the ledger. Call this inside a transaction."""
    load_id = _last_load(connection) + 1
    results = [_settle(connection, table, load_id) for table in tables]
    connection.execute(f"update raw.progress set last_load = {load_id}")
    if any(result.rows_changed for result in results):
        mark_stale(connection)
    return results


def _settle(connection: Connection, table: SourceTable, load_id: int) -> LoadResult:
    first, last = table.days or ("null", "null")
    span = f"({first})::date as first_day, ({last})::date as last_day"
    new_rows = f"raw.{table.name} where load_id = {load_id}"
    anchor = f"{table.anchor or 'null'}::timestamp"
    [(read, first_day, last_day, earliest, latest)] = connection.execute(
        f"select count(*), min(first_day), max(last_day), min(anchor), max(anchor) "
        f"from (select {span}, {anchor} as anchor from {new_rows})"
    ).fetchall()
    if not read:
        return LoadResult(table.name, 0, 0)

    connection.execute(
        f"create or replace temp table outdated as {_outdated(table, span, earliest, latest)}"
    )
    connection.execute(f"delete from raw.{table.name} where rowid in (select row_id from outdated)")
    connection.execute(f"""
        create or replace temp table changed as
        select {span}, count(*) as added from {new_rows} group by all
        union all
        select first_day, last_day, -count(*) from outdated where load_id < {load_id} group by all
    """)
    [(changed, since)] = connection.execute(
        "select coalesce(sum(added) filter (added > 0), 0), min(first_day) from changed"
    ).fetchall()
    if since and table.lasts:
        mark_days_from(connection, since)
    elif since:
        mark_days(connection, "changed")
    return LoadResult(table.name, read, changed, first_day, last_day)


def _outdated(
    table: SourceTable, span: str, earliest: datetime | None, latest: datetime | None
) -> str:
    """The rows that lose to another with the same key.

    The newer version wins, then the fuller row, then the later load. Of equal rows the stored one
    stays, so a repeated load changes nothing.
    """
    key = ", ".join((*table.key, "occurrence") if table.repeats else table.key)
    names = [column.name for column in table.columns]
    near = "true"
    if earliest and latest:
        # The margin is for exports that round times.
        near = (
            f"{table.anchor} between '{earliest.date()}'::date - 1 and '{latest.date()}'::date + 2"
        )
    return f"""
        with repeated as (
            select hash({key}) from raw.{table.name} where {near} group by all having count(*) > 1
        ), rivals as (
            select rowid as row_id, load_id, {key}, {span}, {table.newest or "0"} as version,
                {" + ".join(f"({name} is not null)::int" for name in names)} as fullness,
                hash({", ".join(names)}) as content
            from raw.{table.name} where {near} and hash({key}) in (from repeated)
        ), versions as (
            select *, max(load_id) over (partition by {key}, content) as last_seen from rivals
        )
        select row_id, load_id, first_day, last_day from versions
        qualify row_number() over (
            partition by {key}
            order by version desc nulls last, fullness desc, last_seen desc, content, load_id
        ) > 1
    """


def _last_load(connection: Connection) -> int:
    return int(connection.execute("select last_load from raw.progress").fetchall()[0][0])
