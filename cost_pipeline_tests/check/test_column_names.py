"""Columns with no alias, or with a keyword for a name. Spark 4 was run for its answers."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check
from cost_pipeline_tests.check.rule_cases import DATABRICKS, made, merged, select, view

REFUSED = {"fails m unnamed_column"}


@pytest.mark.parametrize(
    "cast", ["cast(status as string)", "status::string", "try_cast((Status) as string)"]
)
def test_on_spark_a_cast_column_keeps_its_name(tmp_path, cast):
    base = merged() | {"reader": "select status from {{ ref('m') }}"}
    report = check(tmp_path, base, view(f"id, {cast}, amount, day"), **DATABRICKS)
    assert report.changes[0].columns_removed == ()
    assert not [finding for finding in report.findings if finding.effect == "fails"]


@pytest.mark.parametrize(
    ("adapter", "kind", "column", "expected"),
    [
        ("databricks", "view", "coalesce(amount, 0)", REFUSED),
        ("spark", "view", "case when amount > 0 then 1 end", REFUSED),
        ("databricks", "table", "amount + 1", REFUSED),
        ("bigquery", "view", "cast(amount as string)", REFUSED),
        ("bigquery", "table", "sum(amount) over ()", REFUSED),
        ("databricks", "view", "cast(amount as string)", set()),
        ("databricks", "view", "status:code::int", set()),
        ("databricks", "view", "1", set()),
        ("bigquery", "view", "(amount)", set()),
        ("bigquery", "ephemeral", "amount + 1", set()),
        ("duckdb", "table", "amount + 1", set()),
        ("postgres", "view", "coalesce(amount, 0)", set()),
    ],
)
def test_a_computed_column_needs_an_alias(tmp_path, adapter, kind, column, expected):
    report = check(tmp_path, {"n": select()}, made(kind, f"id, {column}"), adapter=adapter)
    assert alarms(report) == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("with c as (select 1 + 1) select * from c", REFUSED),
        ("select 1 + 1 union all select 2 as n", REFUSED),
        ("select 2 as n union all select 1 + 1", set()),
        ("select * from (select 1 + 1) t (n)", set()),
        ("select (select 1 + 1) as n", set()),
    ],
)
def test_only_the_columns_that_are_stored_need_one(tmp_path, sql, expected):
    assert alarms(check(tmp_path, {"n": select()}, {"m": sql}, **DATABRICKS)) == expected


def test_one_that_production_already_has_is_no_failure(tmp_path):
    report = check(tmp_path, view("id + 1"), view("id + 1, day"), **DATABRICKS)
    assert (report.verdict, report.changes[0].columns_added) == ("safe", ("day",))


@pytest.mark.parametrize(
    "sql",
    [
        "select from, to from {}",
        "select to, from as sender from {}",
        "select to, from from {}",
        "select to from {} where from in ('a') and to is distinct from 'b'",
        "select to from {} where to = from",
        "select lower(from) as sender, explode(values) as each from {}",
        "select count(*) as n from {} group by to, from order by n",
    ],
)
def test_on_spark_a_keyword_can_name_a_column(tmp_path, sql):
    stg = "select status as `from`, status as to, array(id) as `values`"
    base = {"stg": stg + " from {{ source('raw', 'orders') }}", "m": sql.format("{{ ref('stg') }}")}
    edit = {"stg": base["stg"].replace("`from`", "sender")}
    assert alarms(check(tmp_path, base, edit, **DATABRICKS)) == {"fails m broken_ref"}


def test_a_pivot_may_have_the_name_of_the_column_that_it_sums(tmp_path):
    rows = select("id, status, amount")
    pivot = f"select * from ({rows}) pivot (avg(amount) for status in ('a' as a)) as amount"
    assert alarms(check(tmp_path, view(), {"n": pivot}, adapter="bigquery")) == set()


def test_a_test_whose_macro_does_not_exist_stops_no_check(tmp_path):
    test = {"test:t": "select 1", "+t": {"depends_on": {"nodes": [], "macros": [None]}}}
    assert check(tmp_path, view(), test).verdict == "safe"
