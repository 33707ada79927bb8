"""Marts built in Databricks, without Spark: `test_on_spark.py` runs the build itself."""

from datetime import date

import duckdb
import pytest
import sqlglot

from cost_pipeline.errors import StoreError
from cost_pipeline.platforms.databricks.build_schema import BuildSchema, Progress
from cost_pipeline.platforms.databricks.client import connect
from cost_pipeline.platforms.databricks.ledger_build import plan_build
from cost_pipeline.platforms.databricks.ledger_models import compile_marts
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.ledger.retention import forget
from cost_pipeline.store.ledger.warehouse_marts import MARTS, all_rows, replace_marts
from cost_pipeline_tests.services.conftest import databricks_settings, imported, stored
from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn

pytestmark = pytest.mark.slow


def bring_back(home, first, costs):
    file = home / "fct_costs.parquet"
    rows = ", ".join(f"(date '2026-03-{day:02}', {cost})" for day, cost in costs.items())
    with Ledger(home, TABLES).connect() as connection, duckdb.connect() as scratch:
        scratch.sql(f"from (values {rows}) as costs (day, cost)").to_parquet(str(file))
        replace_marts(connection, {"fct_costs": file}, date(2026, 3, first))


def test_only_the_rebuilt_days_are_replaced_and_local_rows_stay(tmp_path):
    bring_back(tmp_path, 1, {1: 10, 2: 20, 3: 30})
    bring_back(tmp_path, 2, {2: 21})
    with Ledger(tmp_path, TABLES).connect() as connection:
        connection.execute("create table fct_costs as select 5 as cost, date '2026-03-01' as day")
        rows = connection.execute(
            f"select cost from {all_rows(connection, 'fct_costs')} order by 1"
        )
        assert rows.fetchall() == [(5,), (10,), (21,)]


def test_rows_that_an_earlier_release_brought_back_get_the_new_columns(tmp_path):
    bring_back(tmp_path, 1, {1: 10})
    with Ledger(tmp_path, TABLES).connect() as connection:
        connection.execute("""
            alter table warehouse.fct_costs add column node varchar default 'model.shop.a';
            create table fct_costs (node varchar, workload varchar, invoice_month varchar)
        """)
        rows = f"select workload, invoice_month from {all_rows(connection, 'fct_costs')}"
        assert connection.execute(rows).fetchall() == [("model.shop.a", "2026-03")]


def test_retention_applies_to_them(tmp_path):
    bring_back(tmp_path, 1, {1: 10, 2: 20})
    assert forget(tmp_path, date(2026, 3, 2), TABLES) == 1
    assert stored(tmp_path, "select cost from warehouse.fct_costs") == [(20,)]


def test_importing_the_same_bill_beside_them_is_refused(tmp_path, exports):
    bring_back(tmp_path, 1, {1: 10})
    with pytest.raises(StoreError, match="count twice"):
        imported(tmp_path, exports / "databricks")
    assert stored(tmp_path, "select count(*) from raw.databricks_usage") == [(0,)]
    imported(tmp_path, exports / "bigquery")


def test_the_models_compile_to_spark_sql_that_reads_only_the_build_schema(tmp_path):
    compiled = compile_marts(tmp_path, MARTS, "main.costs")
    assert {*MARTS, "ledger_adds_up_to_the_bill"} <= {model.name for model in compiled.models}
    built = {*compiled.seeds, *(f"raw_{name}" for name in compiled.sources)}
    for model in compiled.models:
        query = sqlglot.parse_one(model.sql, "databricks")
        tables = {(t.db, t.name) for t in query.find_all(sqlglot.exp.Table) if t.db}
        assert tables <= {("costs", name) for name in built}, model.name
        assert "epoch_ms(" not in model.sql and "unnest(" not in model.sql, model.name
        built.add(model.name)


def march(day):
    return date(2026, 3, day)


@pytest.mark.parametrize(
    ("corrected", "unnamed", "noted", "is_fresh", "first"),
    [
        pytest.param(26, 26, {}, False, 23, id="only the window and its margin"),
        pytest.param(10, 26, {}, False, 8, id="a late correction"),
        pytest.param(26, 15, {}, False, 13, id="a newly known node"),
        pytest.param(26, 26, {"redo_from": 12}, False, 10, id="a build that died"),
        pytest.param(26, 26, {}, True, 2, id="new prices"),
        pytest.param(26, 26, {"oldest_usage": 3}, True, 6, id="never days that are forgotten"),
    ],
)
def test_a_build_starts_at_the_first_changed_day(corrected, unnamed, noted, is_fresh, first):
    usage = f"""from (values (date '{march(5)}', date '{march(5)}'),
        (date '{march(corrected)}', date '{march(26)}')) as usage (usage_date, ingestion_date)"""
    named = "'orders' as node_hint, 'databricks' as platform"
    with DatabricksStandIn() as server:
        server.add_table("system.billing.usage", usage)
        server.add_table("main.c.int_node_names", f"select {named}, 'shop' as project")
        server.add_table(
            "main.c.fct_statement_costs",
            f"select {named}, null as project, date '{march(unnamed)}' as day",
        )
        schema = BuildSchema(connect(databricks_settings(server)), "main.c")
        before = Progress(march(2), "old", **{key: march(day) for key, day in noted.items()})
        first_day, after = plan_build(schema, Window(march(25), march(28)), before, is_fresh)
    assert first_day == after.redo_from == march(first)
