"""Tracks the days that the next build must recompute, and groups them into windows."""

from datetime import date, timedelta

from cost_pipeline.store.database import Connection

MARGIN_DAYS = 2
"""A row can change its neighbours: a build crosses midnight, and BigQuery bills Pacific days."""
_WINDOW_ROWS = 1_500_000
"""About what one window may hold, which bounds the memory of a build."""


def mark_stale(connection: Connection) -> None:
    connection.execute("update raw.progress set is_stale = true")


def mark_days(connection: Connection, spans: str) -> None:
    """Mark the days of a table or subquery of (first_day, last_day, added rows)."""
    connection.execute(f"""
        insert into raw.days
        select day::date, sum(if(day = first_day, added, 0)), true
        from {spans}, unnest(generate_series(
            first_day - {MARGIN_DAYS}, last_day + {MARGIN_DAYS}, interval 1 day
        )) as days (day)
        group by all
        on conflict do update set row_count = row_count + excluded.row_count, is_changed = true
    """)


def mark_days_from(connection: Connection, first: date) -> None:
    connection.execute("update raw.days set is_changed = true where day >= ?", [first])


def plan_windows(connection: Connection) -> None:
    """Write the runs of changed days that dbt will recompute, one at a time."""
    windows: list[list[date]] = []
    held = 0
    changed = connection.execute("select day, row_count from raw.days where is_changed order by 1")
    for day, rows in changed.fetchall():
        if windows and day - windows[-1][1] == timedelta(1) and held + rows <= _WINDOW_ROWS:
            windows[-1][1] = day
            held += rows
        else:
            windows.append([day, day])
            held = rows
    connection.execute("delete from raw.windows")
    if windows:
        connection.executemany("insert into raw.windows values (?, ?)", windows)


def changed_months(connection: Connection) -> list[date]:
    months = "select distinct date_trunc('month', day)::date from raw.days where is_changed"
    return sorted(month for (month,) in connection.execute(months).fetchall())


def mark_built(connection: Connection) -> None:
    connection.execute("""
        update raw.days set is_changed = false where is_changed;
        update raw.progress set is_stale = false
    """)
