"""Tracks the days that the next build must recompute, and groups them into windows."""

from datetime import date

from cost_pipeline.store.database import Connection

MARGIN_DAYS = 2
"""A row can change its neighbours: a build crosses midnight, and BigQuery bills Pacific days."""
_WINDOW_ROWS = 1_500_000
"""About what one window may hold, which bounds the memory of a build."""
_BRIDGED_ROWS = 50_000
"""Recomputing this many unchanged rows is quicker than starting another window."""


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
    connection.execute(
        f"update raw.days set is_changed = true where day + {MARGIN_DAYS} >= ?", [first]
    )


def define_windows(connection: Connection) -> None:
    """The spans that dbt recomputes, one at a time. A view, because a model can mark more days."""
    connection.execute(f"""
        create or replace view main.changed_windows as
        with counted as (
            select *, sum(row_count) over (order by day) as rows_so_far from raw.days
        ), changed as (
            select *, rows_so_far - row_count - lag(rows_so_far) over (order by day) as skipped
            from counted where is_changed
        ), runs as (
            select *, count(*) filter (skipped > {_BRIDGED_ROWS}) over (order by day) as run
            from changed
        ), windows as (
            select day, run,
                (rows_so_far - min(rows_so_far) over (partition by run)) // {_WINDOW_ROWS} as part
            from runs
        )
        select min(day) as first_day, max(day) as last_day from windows group by run, part
    """)


def changed_months(connection: Connection) -> list[date]:
    months = "select distinct date_trunc('month', day)::date from raw.days where is_changed"
    return sorted(month for (month,) in connection.execute(months).fetchall())


def mark_built(connection: Connection) -> None:
    connection.execute("""
        update raw.days set is_changed = false where is_changed;
        update raw.progress set is_stale = false
    """)
