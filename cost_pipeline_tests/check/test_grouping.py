"""Valid GROUP BY queries that a simple reading would take for faults."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, incremental

STG = "select id, status, amount, day from {{ source('raw', 'orders') }}"
FROM = "from {{ ref('stg') }} t"


@pytest.mark.parametrize(
    ("adapter", "sql"),
    [
        ("bigquery", f"select array_agg(t order by day limit 1)[offset(0)].* {FROM} group by id"),
        ("bigquery", f"select as value array_agg(t limit 1)[offset(0)] {FROM} group by id"),
        ("bigquery", f"select id, any_value(t).* except (id) {FROM} group by 1"),
        ("bigquery", f"select s.* from (select struct(id, day) s {FROM}) group by s"),
        ("bigquery", f"select t.id {FROM} group by t"),
        ("postgres", f"select (array_agg(t order by day))[1].* {FROM} group by id"),
        ("postgres", f"select t.id {FROM} group by t.*"),
        ("duckdb", f"select status {FROM} group by columns('status')"),
        ("duckdb", f"select status {FROM} group by #2"),
        ("duckdb", f"select status {FROM} group by *"),
        ("snowflake", f"select status {FROM} group by identifier('status')"),
        ("databricks", f"select status {FROM} group by identifier('status')"),
    ],
)
def test_valid_grouping_is_safe(tmp_path, adapter, sql):
    assert not alarms(check(tmp_path, {"stg": STG}, {"new": sql}, adapter=adapter))


@pytest.mark.parametrize("items", ["status", "t.*", "*"])
def test_a_column_outside_the_groups_fails(tmp_path, items):
    edit = {"new": f"select {items} {FROM} group by id"}
    report = check(tmp_path, {"stg": STG}, edit, adapter="postgres")
    assert alarms(report) == {"fails new ungrouped_column"}


def test_a_postgres_table_that_outlives_a_run_may_have_a_primary_key(tmp_path):
    edit = {"new": f"select status {FROM} group by id"}
    assert not alarms(check(tmp_path, {"stg": incremental(STG)}, edit, adapter="postgres"))
