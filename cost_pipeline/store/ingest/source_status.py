"""When each source was last loaded, what it covers, and whether the last attempt failed."""

from datetime import UTC, datetime
from pathlib import Path

from cost_pipeline.atomic_files import replacing
from cost_pipeline.store.database import Connection, sql_string
from cost_pipeline.store.ingest.source_table import ABSENT, SourceTable, Tables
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


def has_exports(connection: Connection, table: SourceTable) -> bool:
    """Some of its rows came from files. A pull from a service names a scope, such as a project."""
    query = "from raw.source_status where source_table = ? and scope = ''"
    return bool(connection.execute(query, [table.name]).fetchall())


def publish(connection: Connection, home: Path, tables: Tables) -> None:
    """Write the status for readers now: after a failed pull there may be no build."""
    described = " union all ".join(map(_described, tables.values()))
    rows = f"from raw.source_status left join ({described}) using (source_table)"
    with replacing(status_file(home)) as draft:
        connection.execute(f"copy ({rows}) to {sql_string(draft)} (format parquet)")


def _described(table: SourceTable) -> str:
    """One row: the table's title, and the columns that some rows lack, with those rows' days."""
    wanted = {column.name: column for column in table.columns if column.gives}

    def listed(texts: dict[str, str]) -> str:
        """The texts of the columns that are absent, in the order of their declaration."""
        names = "flatten(list(distinct string_split(names, ',')))"
        items = (f"if('{n}' in {names}, {sql_string(text)}, null)" for n, text in texts.items())
        return f"list_filter([{', '.join(items)}]::varchar[], lambda text: text is not null)"

    day = f"({table.days[0] if table.days else 'null'})::date"
    return f"""
        select '{table.name}' as source_table, {sql_string(table.title)} as title,
            {listed({name: column.path for name, column in wanted.items()})} as absent_columns,
            {listed({name: column.gives or "" for name, column in wanted.items()})} as unknowns,
            coalesce(list(distinct day) filter (day is not null), []) as absent_days
        from (
            select distinct {ABSENT} as names, {day} as day
            from raw.{table.name} where {ABSENT} is not null
        )
    """
