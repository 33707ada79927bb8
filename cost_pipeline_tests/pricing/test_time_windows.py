"""The days that a time filter keeps, against DuckDB's own calendar where it can judge."""

from datetime import date

import duckdb
import pytest

from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.time_windows import windows


def found(condition, dialect="bigquery"):
    return windows(Queries(dialect).get(f"select 1 from t where {condition}"))


@pytest.mark.parametrize(
    ("dialect", "start", "in_duckdb"),
    [
        ("bigquery", "date_sub(current_date(), interval 30 day)", "today - 30"),
        ("bigquery", "date_add(current_date, interval -2 * 7 day)", "today - 14"),
        ("bigquery", "date_sub(current_date('UTC'), interval 1 year)", "today - interval 1 year"),
        ("bigquery", "date_trunc(current_date(), year)", "date_trunc('year', today)"),
        ("bigquery", "date_trunc(current_date - 40, quarter)", "date_trunc('quarter', today - 40)"),
        ("bigquery", "format_date('%Y%m%d', current_date - 3)", "today - 3"),
        ("bigquery", "date_sub(date(_dbt_max_partition), interval 3 day)", "today - 3"),
        ("bigquery", "(select date_sub(max(d), interval 2 week) from t)", "today - 14"),
        ("databricks", "date_sub(current_date(), 31)", "today - 31"),
        ("databricks", "add_months(current_date(), -12)", "today - interval 12 month"),
        ("databricks", "dateadd(month, -3, current_date())", "today - interval 3 month"),
        ("databricks", "trunc(current_date(), 'MM')", "date_trunc('month', today)"),
        ("databricks", "date_trunc('WEEK', now())", "date_trunc('week', today)"),
        ("databricks", "current_timestamp() - interval 36 hours", "today - interval 36 hour"),
        ("postgres", "now() + ((interval '1 month') * (-2))", "today - interval 2 month"),
        ("snowflake", "dateadd('day', -7, current_date)::date", "today - 7"),
    ],
)
def test_a_window_is_as_long_as_duckdb_makes_it(dialect, start, in_duckdb):
    [(days,)] = duckdb.sql(
        f"select avg(epoch(today::timestamp - ({in_duckdb})::timestamp)) / 86400 + 1 "
        "from (select date '2022-07-01' + range::int as today from range(365))"
    ).fetchall()
    for condition in (f"d >= {start}", f"{start} < d and kind = 'x'"):
        assert [window.days for window in found(condition, dialect)] == [pytest.approx(days, 1e-4)]


@pytest.mark.parametrize(
    ("condition", "days"),
    [
        ("d = current_date - 400", 1),
        ("d between current_date - 30 and current_date - 21", 10),
        ("d >= current_date - 30 and d <= current_date - 21", 10),
        ("d >= current_date - 30 and d >= current_date - 3", 4),
        ("d >= current_date - 3 or d is null", 4),
        ("d >= fiscal_year_start(current_date)", None),
        ("d >= date_sub(current_date, interval n day)", None),
        ("date_diff(current_date, d, day) <= 30", None),
        ("not d < current_date - 3", None),
        ("d < current_date - 30", None),
        ("d >= '2024-01-01'", None),
    ],
)
def test_both_ends_count_and_what_cannot_be_evaluated_is_unknown(condition, days):
    assert [window.days for window in found(condition)] == [days]


@pytest.mark.parametrize(
    "condition", ["id > 3", "d <= current_date", "id > (select max(id) from t)"]
)
def test_other_conditions_are_no_window(condition):
    assert not found(condition)


def test_windows_are_equal_only_if_they_keep_the_same_days():
    assert found("d >= current_date - 7") == found("d >= date_sub(current_date, interval 1 week)")
    assert found("d >= f(current_date, 1)") != found("d >= f(current_date, 2)")
    [fixed] = found("d >= date '2024-01-01'")
    assert fixed.first_day == date(2024, 1, 1)
    assert {fixed} != found("d >= date '2023-01-01'")
