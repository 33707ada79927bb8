"""What a query's text shows about skipping a run, or building on only the new rows."""

import pytest

from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.row_origins import (
    gives_the_same_rows,
    row_copy,
    tables_read,
    takes_all_newer_rows,
)


@pytest.mark.parametrize(
    ("dialect", "value", "is_same"),
    [
        ("bigquery", "sum(a) over (partition by b order by c), row_number() over ()", True),
        ("bigquery", "date_sub(date '2026-01-01', interval 3 day), safe.log(a)", True),
        ("bigquery", "(select max(x) from unnest(a) as x)", True),
        ("bigquery", "'current_date'", True),
        ("bigquery", "current_date", False),
        ("bigquery", "(select max(a) from s.u where b < current_timestamp())", False),
        ("bigquery", "rand()", False),
        ("bigquery", "generate_uuid()", False),
        ("bigquery", "session_user()", False),
        ("bigquery", "@run_date", False),
        ("bigquery", "utils.fiscal_day(a)", False),
        ("databricks", "unix_timestamp(a, 'yyyy')", True),
        ("databricks", "unix_timestamp()", False),
        ("databricks", "now()", False),
        ("databricks", "timestamp 'today'", False),
        ("databricks", "ai_query('m', a)", False),
        ("databricks", "uuid()", False),
    ],
)
def test_a_clock_chance_or_an_unknown_function_may_give_other_rows(dialect, value, is_same):
    query = Queries(dialect).get(f"with c as (select {value} from s.t) select * from c")
    assert gives_the_same_rows(query, dialect) == is_same


@pytest.mark.parametrize(
    "source",
    [
        "s.t tablesample system (10 percent)",
        "external_query('c', 'select 1')",
        "s.t for system_time as of timestamp '2026-01-01'",
    ],
)
def test_so_may_a_sample_or_a_table_function(source):
    assert not gives_the_same_rows(Queries("bigquery").get(f"select a from {source}"), "bigquery")


@pytest.mark.parametrize(
    ("rest", "when_appending", "when_replacing"),
    [
        ("where id > (select coalesce(max(id), 0) from s.own)", True, True),
        ("where id >= (select max(id) from s.own)", False, True),
        ("where id > (select max(id) - 3 from s.own)", False, True),
        ("where id > (select max(id) from s.own) limit 9", False, False),
        ("where id = (select max(id) + 1 from s.own)", False, False),
        ("where (select max(id) + 9 from s.own) > id", False, False),
        ("join s.own on t.id = own.id + 1", False, False),
    ],
)
def test_a_second_run_adds_nothing_only_if_the_first_took_all_newer_rows(
    rest, when_appending, when_replacing
):
    query = Queries("bigquery").get(f"select t.id from s.t {rest}")
    answers = [takes_all_newer_rows(query, ("s", "own"), may_overlap=x) for x in (False, True)]
    assert answers == [when_appending, when_replacing]


def test_ctes_and_arrays_are_no_tables():
    query = Queries("bigquery").get(
        "with c as (select 1 from p.s.t as t, t.items) select 1 from c, s.u"
    )
    assert set(tables_read(query)) == {("p", "s", "t"), ("s", "u")}


@pytest.mark.parametrize(
    ("sql", "source"),
    [
        ("select id, created_at as made from s.t where amount > 0", "created_at"),
        ("select * from s.t", "made"),
        ("with a as (select t.added as made from s.t) select * from (select * from a)", "added"),
        ("select b as made from (select a as b, 1 as a from s.t)", "a"),
        ("select timestamp_add(made, interval 1 day) as made from s.t", None),
        ("select * replace (other as made) from s.t", None),
        ("select * from (select id from s.t)", None),
        ("select detail.made from s.t", None),
        ("select made, sum(amount) as total from s.t group by 1", None),
        ("select max(made) as made from s.t", None),
        ("select made, sum(amount) over (order by made) as running from s.t", None),
        ("select distinct made from s.t", None),
        ("select made from s.t limit 10", None),
        ("select made from s.t qualify row_number() over (partition by id) = 1", None),
        ("select made from s.t join s.u using (id)", None),
        ("select made from s.t where id in (select id from s.u)", None),
        ("select made from s.t where made > current_date - 90", None),
        ("select made from s.t union all select made from s.u", None),
        ("with a as (select made from s.t group by 1) select made from a", None),
    ],
)
def test_only_a_row_by_row_copy_keeps_a_column_of_its_source(sql, source):
    copy = row_copy(Queries("bigquery").get(sql), "bigquery")
    assert (copy and copy.source_of("made")) == source
