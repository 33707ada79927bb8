"""Inlining is judged by running the SQL before and after."""

import duckdb
import pytest

from cost_pipeline.sql.inlining import StandIn, inline, single_query
from cost_pipeline.sql.parse import SqlError
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.row_origins import summarises

ORDERS = '"memory"."main"."orders"'


@pytest.mark.parametrize(
    "sql",
    [
        f"select id from {ORDERS}",
        f"select orders.id from {ORDERS} where orders.id > 0; -- done",
        f"select final.id from {ORDERS} final",
        f"select {ORDERS}.id from {ORDERS} limit 5",
        f"select o.id, '{ORDERS}' from {ORDERS} as o left join {ORDERS} using (id)",
        f"/* with */ with orders as (select 9 as id), b as (from {ORDERS}) select * from b, orders",
        f"with recursive n as (from {ORDERS} union all select id + 1 from n where id < 4) from n",
        "select id from MEMORY.main.Orders order by 1",
    ],
)
def test_an_inlined_query_gives_what_a_built_one_does(sql):
    built, unbuilt = duckdb.connect(), duckdb.connect()
    built.execute("create table orders as select 2 as id")
    stand_ins = [
        StandIn('"memory"."main"."raw"', "select 1 as id -- one"),
        StandIn(ORDERS, 'select id + 1 as id from "memory"."main"."raw";'),
    ]
    inlined = inline(sql, stand_ins, "duckdb")
    assert unbuilt.execute(inlined).fetchall() == built.execute(sql).fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; drop table t",
        "delete from t",
        "select 1) select 1 from (select 1",
        "with a as (select 1) insert into t select * from a",
        "with a as (select 1) delete from t",
        "select 'unclosed",
        "-- nothing",
    ],
)
def test_only_a_single_query_is_let_through(sql):
    with pytest.raises(SqlError):
        single_query(sql, "duckdb")


def test_keywords_as_names_are_no_writes():
    sql = "select ';', t.update, t.delete from t"
    assert single_query(f"{sql};", "duckdb") == sql


def test_only_the_main_input_decides_whether_a_query_summarises():
    read = Queries("bigquery").get
    totals = "with totals as (select k, sum(v) as v from t group by k)"
    assert summarises(read(f"{totals} select * from totals"), "bigquery")
    assert not summarises(
        read(f"{totals} select max(v) over () from t join totals using (k)"), "bigquery"
    )
