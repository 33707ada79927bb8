"""Loads rows atomically: the same rows again change nothing, and a change marks its days.

Rows are first appended under a load id that is not yet recorded, which lets DuckDB stream them to
disk. One small transaction then removes duplicates and records the id. Rows with a later id than
the recorded one belong to a load that failed, and are discarded whenever the ledger is opened.
Each export of a bill takes an id of its own, so that it can be compared with the others.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cost_pipeline.store.database import Connection, transaction
from cost_pipeline.store.ingest import overlaps, source_status
from cost_pipeline.store.ingest.exports import Input, read_rows
from cost_pipeline.store.ingest.source_table import ABSENT, SourceTable
from cost_pipeline.store.ingest.versions import outdated_rows
from cost_pipeline.store.ledger.changed_days import mark_days, mark_days_from, mark_stale

_SHARD_NUMBER = re.compile(r"0{6}\d{6}(?=\D*$)")
"""An export in several files numbers them, as in `bill-000000000001.json`."""


@dataclass(frozen=True)
class LoadResult:
    table: str
    rows_read: int
    rows_changed: int
    """The rows that were new, or replaced an older version."""
    first_day: date | None = None
    last_day: date | None = None


def declare(connection: Connection, tables: Iterable[SourceTable]) -> None:
    """Create the raw tables and columns that are missing. Stored rows note what they lack."""
    stored = _stored_columns(connection)
    for table in tables:
        if table.name not in stored:
            connection.execute(table.ddl)
            continue
        added = {n: kind for n, kind in table.stored_columns.items() if n not in stored[table.name]}
        if not added:
            continue
        with transaction(connection):
            for name, kind in added.items():
                connection.execute(f"alter table raw.{table.name} add column {name} {kind}")
            if absent := ",".join(c.name for c in table.columns if c.gives and c.name in added):
                connection.execute(
                    f"update raw.{table.name} set {ABSENT} = concat_ws(',', {ABSENT}, '{absent}')"
                )


def _stored_columns(connection: Connection) -> dict[str, list[str]]:
    """Of each raw table that rows are loaded into."""
    found = connection.execute("""
        select table_name, list(column_name) as names from duckdb_columns()
        where database_name = current_database() and schema_name = 'raw'
        group by table_name having 'load_id' in names
    """)
    return dict(found.fetchall())


def discard_unfinished(connection: Connection) -> None:
    finished = _last_load(connection)
    for name in _stored_columns(connection):
        connection.execute(f"delete from raw.{name} where load_id > {finished}")


def append(
    connection: Connection, inputs: Sequence[Input], scratch: Path, *, replace_bill: bool = False
) -> None:
    insert(connection, inputs, scratch, _last_load(connection) + 1, replace_bill=replace_bill)


def insert(
    connection: Connection,
    inputs: Sequence[Input],
    scratch: Path,
    first_id: int,
    *,
    replace_bill: bool = False,
) -> None:
    """Put the rows in their raw tables, refusing a bill that would count twice."""
    bills: dict[str, list[Input]] = {}
    for source in inputs:
        if source.table.repeats:
            bills.setdefault(_SHARD_NUMBER.sub("*", source.name), []).append(source)
        else:
            _insert_file(connection, source, scratch, first_id)
    overlaps.begin(connection)
    names = dict(enumerate(bills, start=first_id))
    for load_id, name in names.items():
        table, is_live = bills[name][0].table, bills[name][0].is_live
        _insert_shards(connection, bills[name], scratch, load_id)
        if is_live and not source_status.has_exports(connection, table):
            continue  # The service's own rows cannot contradict one another.
        if not is_live:
            overlaps.refuse_joined(connection, table, load_id, name)
        for conflict in overlaps.find_conflicts(connection, table, load_id):
            if conflict.load_id >= first_id or not replace_bill:
                raise overlaps.refusal(name, names.get(conflict.load_id), conflict)
            overlaps.plan_replacement(connection, table, conflict.load_id, name)


def _insert_file(connection: Connection, source: Input, scratch: Path, load_id: int) -> None:
    table = source.table
    added = f"{load_id} as load_id"
    if table.repeats:
        added += f", {_occurrence(table)} as occurrence"
    statement = f"insert into raw.{table.name} by name select *, {added}"
    read_rows(connection, source, scratch, statement)


def _insert_shards(
    connection: Connection, shards: Sequence[Input], scratch: Path, load_id: int
) -> None:
    """The files of one export, whose equal rows all count."""
    for shard in shards:
        _insert_file(connection, shard, scratch, load_id)
    if len(shards) > 1:
        table = shards[0].table
        connection.execute(f"""
            update raw.{table.name} as stored set occurrence = counted.occurrence from (
                select rowid as row_id, {_occurrence(table)} as occurrence
                from raw.{table.name} where load_id = {load_id}
            ) as counted
            where stored.rowid = row_id and stored.occurrence != counted.occurrence
        """)


def _occurrence(table: SourceTable) -> str:
    return f"row_number() over (partition by {', '.join(table.key)})"


def finish(connection: Connection, tables: Sequence[SourceTable]) -> list[LoadResult]:
    """Make the appended rows part of the ledger. Call this inside a transaction."""
    load_id = _last_load(connection) + 1
    for table in tables:
        overlaps.delete_replaced(connection, table)
    results = [_settle(connection, table, load_id) for table in tables]
    used = [f"(select max(load_id) from raw.{table.name})" for table in tables]
    last_id = ", ".join([str(load_id), *used])
    connection.execute(f"update raw.progress set last_load = greatest({last_id})")
    if any(result.rows_changed for result in results):
        mark_stale(connection)
    return results


def _settle(connection: Connection, table: SourceTable, load_id: int) -> LoadResult:
    first, last = table.days or ("null", "null")
    span = f"({first})::date as first_day, ({last})::date as last_day"
    new_rows = f"raw.{table.name} where load_id >= {load_id}"
    anchor = f"{table.anchor or 'null'}::timestamp"
    [(read, first_day, last_day, earliest, latest)] = connection.execute(
        f"select count(*), min(first_day), max(last_day), min(anchor), max(anchor) "
        f"from (select {span}, {anchor} as anchor from {new_rows})"
    ).fetchall()
    if not read:
        return LoadResult(table.name, 0, 0)

    outdated = outdated_rows(table, span, load_id, earliest, latest)
    connection.execute(f"create or replace temp table outdated as {outdated}")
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


def _last_load(connection: Connection) -> int:
    return int(connection.execute("select last_load from raw.progress").fetchall()[0][0])
