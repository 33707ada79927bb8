"""What each dialect's grammar lets a name mean, and SQL of a size that must not stop a check."""

import pytest

from cost_pipeline.sql.shapes import as_read_by_children, opaque_shape
from cost_pipeline_tests.sql.binding import bound, shapes_of
from cost_pipeline_tests.sql.statements import TABLES

JOIN = "from t join u on t.id = u.id"


def outcome(sql, dialect):
    result = bound(sql, dialect, shapes_of(TABLES, dialect))
    return [fault.kind for fault in result.faults] or " ".join(c.name for c in result.shape.columns)


# A query with one hole, what fills it well, the columns that gives, and what fills it badly.
TWINS = [
    ("bigquery", "select {} from t, unnest(xs) as xs", "xs + 1 as a", "a", "xs.a", "wrong_type"),
    ("bigquery", "select normalize({}) as a from t", "s, nfkd", "a", "z, nfkd", "missing_column"),
    ("bigquery", "select id from t where {}", "n = 1", "id", "n = '1'", "wrong_type"),
    ("bigquery", "select d from u where d > {}", "'2026-01-01'", "d", "'none'", "wrong_type"),
    ("bigquery", "select id from t order by {}", "s", "id", "xs", "wrong_type"),
    ("bigquery", "select cast({} as date) as a from t", "s", "a", "n", "wrong_type"),
    (
        "bigquery",
        "from t |> select n, m |> set n = m |> {}",
        "drop m",
        "n",
        "drop s",
        "missing_column",
    ),
    (
        "bigquery",
        "from t |> extend 1 as a |> join u on {} |> select k",
        "t.n = a",
        "k",
        "n = a",
        "ambiguous_column",
    ),
    (
        "bigquery",
        "from t |> rename n as z |> aggregate sum({}) as a group by s",
        "z",
        "s a",
        "n",
        "missing_column",
    ),
    (
        "bigquery",
        "select id, s from t {} union all by name select id from u",
        "inner",
        "id",
        "",
        "union_mismatch",
    ),
    (
        "bigquery",
        "select a from t join (select {} as a from u) on true",
        "k",
        "a",
        "s",
        "missing_column",
    ),
    ("databricks", "select n as z from t where {} > 0", "n", "z", "z", "missing_column"),
    ("databricks", f"select t.n {JOIN} group by {{}}", "t.n", "n", "n", "ambiguous_column"),
    (
        "databricks",
        "select window.{} from u group by window(d, '1 day')",
        "end",
        "end",
        "stop",
        "missing_field",
    ),
    ("databricks", "select cast({} as date) as a from t", "s", "a", "n", "wrong_type"),
    ("databricks", "select if({}, 1, 2) as a from t", "n > 0", "a", "s", "wrong_type"),
    ("databricks", "select to_json({}) as a from t", "xs", "a", "s", "wrong_type"),
    ("bigquery", "select date({}, 'UTC') as a from u", "timestamp(d)", "a", "d", "wrong_type"),
    ("bigquery", "select extract({} from d) as a from u", "year", "a", "hour", "wrong_type"),
    ("databricks", "select posexplode({}) from t", "xs", "pos col", "s", "wrong_type"),
    (
        "databricks",
        "select * from (select n, m from t) pivot (sum(n) for {} in ('a'))",
        "m",
        "a",
        "s",
        "missing_column",
    ),
    ("postgres", f"select t.n {JOIN} {{}} by n", "order", "n", "group", "ambiguous_column"),
    ("postgres", "select id, n as {} from t", '"ID"', "id ID", "ID", "duplicate_column"),
    ("postgres", "select id from t where n = {}", "'1'", "id", "'paid'", "wrong_type"),
    (
        "postgres",
        "select count(*) as c from t having {} > 1",
        "count(*)",
        "c",
        "c",
        "missing_column",
    ),
    (
        "postgres",
        "select * from u join (select k, 1 as a from u) x using ({})",
        "k",
        "k id n d a",
        "a",
        "missing_column",
    ),
]


@pytest.mark.parametrize(("dialect", "sql", "good", "columns", "bad", "fault"), TWINS)
def test_a_query_that_runs_and_its_twin_that_fails(dialect, sql, good, columns, bad, fault):
    assert outcome(sql.format(good), dialect) == columns
    assert outcome(sql.format(bad), dialect)[0] == fault


@pytest.mark.parametrize(
    ("value", "certain"), [("n", False), ("max(n)", False), ("count(n)", True)]
)
def test_a_type_that_only_an_old_catalog_tells_is_no_certain_fault(value, certain):
    stale = as_read_by_children("t", opaque_shape("t", [("n", "BIGINT")], trusted=False))
    (fault,) = bound(f"select lower({value}) from t", "bigquery", {"t": stale}).faults
    assert fault.certain == certain


@pytest.mark.parametrize(
    ("dialect", "value", "kind"),
    [
        ("databricks", "timestamp(s) - current_timestamp()", "INTERVAL"),
        ("databricks", "to_date(20260101)", "DATE"),
        ("postgres", "s::jsonb - 'key'", "JSONB"),
        ("snowflake", "dateadd(day, 1, to_date(s))", "DATE"),
    ],
)
def test_result_types(dialect, value, kind):
    result = bound(f"select {value} from t", dialect, shapes_of(TABLES, dialect))
    assert (result.faults, result.shape.columns[0].type) == ((), kind)


def steps(step, count):
    ctes = (f"c{n + 1} as ({step.replace('@', f'c{n}')})" for n in range(count))
    return f"with c0 as (select * from t), {', '.join(ctes)} select * from c{count}"


@pytest.mark.parametrize("tables", [TABLES, {}])
def test_splitting_and_uniting_again_keeps_nothing_that_grows(tables):
    step = " union all ".join(f"select * from @ where n = {n}" for n in range(3))
    shape = bound(steps(step, 60), "bigquery", shapes_of(tables, "bigquery")).shape
    assert len(shape.rows.outline[1]) < 200
    assert len(shape.columns) + len(shape.wildcards) == (6 if tables else 1)


def test_a_sum_of_many_terms():
    sql = f"select {' + '.join(['n'] * 3000)} - 0.5 as a from t"
    assert bound(sql, "bigquery", shapes_of(TABLES, "bigquery")).shape.columns[0].type == "DOUBLE"


def test_a_query_that_doubles_its_columns_is_given_up_on():
    sql = steps("select * from @ as a, @ as b", 40)
    assert "more than" in bound(sql, "bigquery", shapes_of(TABLES, "bigquery"))
