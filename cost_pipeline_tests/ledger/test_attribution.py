"""Where each dollar of the scenes' bills goes, through the real import and dbt."""

import csv
import io
import json
import re
from datetime import date
from decimal import Decimal
from fractions import Fraction

import duckdb
import pytest

from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ledger.dbt import ledger_dbt
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.costs import KEYS, read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.notices import ledger_notices
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.ledger.rows import write
from cost_pipeline_tests.ledger.scenes import CROWD, FILES, ITEMS, ORDERS, SHARED

SETTINGS = """
ledger:
  bigquery_price_per_tib: {Asia-Northeast1: 4}
  databricks_prices: {jobs: 0.5}
  dbt_cloud_included_models: 1
  clients:
    - {name: "=Robots", principal: "=ROBOT@*"}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's [a] folder=1")
    write(folder / "exports", **FILES)
    (folder / "exports" / "notes.md").write_text("job_id, creation_time and so on")
    (folder / "cost-pipeline.yml").write_text(SETTINGS)
    done = run_cli("import", "exports", cwd=folder, env={"DBT_TARGET": "the users own"})
    assert done.returncode == 0, done.stderr
    assert "The total is incomplete: there is no price for NEW_SKU" in done.stdout
    return folder


@pytest.fixture(scope="module")
def marts(folder):
    with open_marts(folder / ".cost-pipeline") as marts:
        yield marts


@pytest.fixture
def ask(marts):
    return lambda sql: marts.connection.execute(sql).fetchall()


def split(marts, by, day, **where):
    day = date.fromisoformat(day)
    rows = read_costs(marts, by, day, day, where=where).rows
    return {row.key: None if row.cost is None else round(float(row.cost), 6) for row in rows}


def test_bigquery_jobs_pay_the_bills_rate_after_credits(ask):
    jobs = ask("select statement_id, node, cost from fct_statement_costs where day = '2026-03-02'")
    assert {job: rest for job, *rest in jobs} == {
        "comment": [ORDERS, 5],
        "label": [ORDERS, 5],
        "script": [ITEMS, 0],
        "child-1": [ITEMS, 5],
        "child-2": [ITEMS, 5],
        "twin": [None, 5],
        "decoy": [None, 5],
        "dashboard": [None, 5],
        "cancelled": [None, 5],
        "failed": [None, 0],
        "cached": [None, 0],
        "load": [None, 0],
        "hidden": [SHARED, None],
    }


def test_what_no_job_explains_is_not_spread_over_the_jobs(marts):
    assert split(marts, "product", "2026-03-02") == {"analysis": 50, "storage": 2}
    assert split(marts, "basis", "2026-03-02") == {"metered": 40, "unattributed": 12}


def test_builds_are_counted_and_hidden_bytes_are_unknown(marts):
    day = date(2026, 3, 2)
    rows = {row.key: row for row in read_costs(marts, "node", day, day).rows}
    assert (rows[ORDERS].builds, rows[ITEMS].builds, rows[SHARED].builds) == (1, 1, 1)
    assert rows[ORDERS].list_cost == Decimal("12.5")
    assert (rows[SHARED].cost, rows[SHARED].list_cost, rows[SHARED].incomplete) == (
        None,
        None,
        True,
    )


def test_a_node_of_two_projects_has_no_project(ask):
    named = ask("select distinct node, project from fct_builds where platform = 'bigquery'")
    assert dict(named) == {ORDERS: "shop", ITEMS: "shop", SHARED: None}


def test_our_models_never_pay_for_another_tenant_of_a_reservation(marts):
    told = {"allocated": 0.6, "unattributed": 1.8, "idle": 3.6}
    assert split(marts, "basis", "2026-03-03") == pytest.approx(told, abs=1e-5)
    assert split(marts, "basis", "2026-03-04") == {"allocated": 0.6, "unattributed": 5.4}


def test_days_with_no_bill_are_estimates_and_say_so(marts, ask):
    expected = {"europe-west2": 7.8125, "asia-northeast1": 4, "moon-south1": None}
    assert split(marts, "resource", "2026-03-01") == expected
    assert dict(ask("select day(day), status from dim_days where platform = 'bigquery'")) == {
        10: "provisional",
        1: "estimate",
        2: "final",
        3: "final",
        4: "final",
        7: "provisional",
        9: "provisional",
    }
    kinds = {notice.kind for notice in ledger_notices(marts, date(2026, 3, 9), date(2026, 3, 9))}
    assert kinds >= {"estimate", "provisional"}


def test_a_label_that_names_no_single_node_is_reported(marts):
    notices = ledger_notices(marts, date(2026, 3, 2), date(2026, 3, 2))
    assert any("label or tag of 1 statement," in notice.message for notice in notices)


def test_compute_that_the_history_does_not_explain_is_reported(marts):
    notices = ledger_notices(marts, date(2026, 3, 4), date(2026, 3, 4))
    assert any("do not account for its compute" in notice.message for notice in notices)


def test_each_instant_is_shared_and_idle_time_stands_alone(marts, ask):
    assert split(marts, "basis", "2026-04-01", resource="w") == {"allocated": 40, "idle": 10}
    costs = ask("select statement_id, cost from fct_statement_costs where day = '2026-04-01'")
    assert dict(costs) == {"first": 15, "second": 15, "hook": 0, "night": 10}
    assert ask("select cost, ends_in_stop from fct_idle_periods where resource = 'w'") == [
        (10, True)
    ]


def test_a_build_over_midnight_pays_each_day_and_counts_once(ask):
    days = ask(f"select cost, builds from fct_costs where node = '{ITEMS}' and day > '2026-03-31'")
    assert sorted(days) == [(10, 0), (10, 1)]


def test_redacted_statements_join_their_sessions_build(ask):
    builds = "select invocation_id, statements from fct_builds where platform = 'databricks'"
    assert ask(f"{builds} and node = '{ORDERS}'") == [("cloud-1", 2)]


def test_the_sweep_equals_counting_minute_by_minute(ask):
    spans, clusters, costs = CROWD
    weights = [clusters[max(at for at in clusters if at <= minute)] for minute in range(180)]
    expected = dict.fromkeys((f"c{n}" for n in range(len(spans))), 0)
    for minute, weight in enumerate(weights):
        hour = minute // 60
        running = [n for n, (start, length) in enumerate(spans) if start <= minute < start + length]
        for n in running:
            share = Fraction(weight, sum(weights[hour * 60 : hour * 60 + 60]) * len(running))
            expected[f"c{n}"] += float(costs[hour] * share)
    found = ask("select statement_id, cost::double from fct_statement_costs where resource='crowd'")
    assert dict(found) == pytest.approx(expected, abs=1e-6)


def test_a_warehouse_with_no_history_or_events_is_not_called_idle(marts):
    assert split(marts, "basis", "2026-04-01", resource="elsewhere") == {"unattributed": 6}
    unknown_uptime = {"allocated": 2, "unattributed": 6}
    assert split(marts, "basis", "2026-04-02", resource="dark") == unknown_uptime


def test_unknown_costs_are_null_and_a_check_names_the_sku(marts, ask, folder):
    assert ask(
        "select cost, list_cost, gap from fct_costs where day = '2026-04-03' order by 1"
    ) == [
        (2, 4, None),
        (None, None, "no_price"),
    ]
    assert split(marts, "day", "2026-04-05") == {"2026-04-05": None}
    assert ("NEW_SKU", 9) in ask("select sku, quantity from fct_unpriced_usage")
    log = (folder / ".cost-pipeline/dbt/logs/dbt.log").read_text()
    warned = set(re.findall(r"Warning in test (\w+)", log))
    assert warned == {"usage_has_a_price", "unattributed_compute_is_small"}


def test_readers_and_writers_of_each_relation(ask):
    assert ask("select relation, column_name, client, reader_node from fct_reads order by all") == [
        ("data.marts.orders", None, "=Robots", None),
        ("data.raw.orders", None, "dbt", ORDERS),
        ("main.marts.orders", "coupon", "dashboard_v3", None),
        ("main.marts.orders", None, "dashboard_v3", None),
        ("main.raw.orders", None, "dbt", ORDERS),
    ]
    written = {"data.marts.orders": ORDERS, "main.marts.orders": ORDERS}
    assert dict(ask("select relation, node from fct_writes")) == written
    assert ask("select platform, grain, shows_views from fct_read_coverage order by all") == [
        ("bigquery", "table", False),
        ("databricks", "column", True),
        ("databricks", "table", True),
    ]


def test_dbt_cloud_has_its_own_bill_and_a_warehouse_cost_per_job(marts, ask):
    assert ask(
        "select models_built, cost, is_incomplete from fct_dbt_cloud_meter order by day"
    ) == [(3, Decimal("0.02"), False), (0, 0, True)]
    assert ask("select models_built, warehouse_cost from fct_dbt_cloud_runs order by run_id") == [
        (3, 15),
        (None, None),
    ]
    nightly = read_costs(marts, "job").rows[0]
    assert (nightly.name, nightly.cost) == ("Nightly", 15)


def test_storage_and_warehouses_show_their_newest_state(ask):
    assert ask("select monthly_cost from fct_table_storage") == [(Decimal("2.5"),)]
    assert ask("select name, auto_stop_minutes from dim_resources") == [("transform", 10)]


@pytest.mark.parametrize("key", KEYS)
def test_every_split_adds_up_to_the_same_total(marts, key):
    estimates, bigquery, databricks = Decimal("18.0625"), 65, 76 + sum(CROWD[2])
    assert read_costs(marts, key).total == estimates + bigquery + databricks


def test_costs_prints_a_table_csv_and_json(folder):
    def costs(*args):
        return run_cli("costs", "--since", "2026-03-02", "--until", "2026-03-02", *args, cwd=folder)

    reply = json.loads(costs("--by", "client", "--format", "json").stdout)
    assert (reply["total"], reply["currency"]) == ("52", "USD")
    assert {row["key"]: row["cost"] for row in reply["rows"]} == {
        "dbt": "25",
        "people": "10",
        "=Robots": "5",
        None: "12",
    }
    table = csv.DictReader(io.StringIO(costs("--by", "client", "--format", "csv").stdout))
    assert {row["client"] for row in table} == {"dbt", "people", "'=Robots", ""}
    text = costs("--top", "2").stdout
    assert all(part in text for part in ("unknown", "(1 more)", "$52.00", "hides the bytes"))
    wrong = costs("--by", "nodes")
    assert (wrong.returncode, "Did you mean `node`?" in wrong.stderr) == (3, True)


def test_the_marts_export_to_parquet(folder, tmp_path, ask):
    assert run_cli("export", tmp_path, cwd=folder).returncode == 0
    total = "select count(*), sum(cost) from"
    exported = duckdb.connect().execute(f"{total} '{tmp_path}/fct_costs.parquet'").fetchall()
    assert exported == ask(f"{total} fct_costs")


def test_a_failed_pull_is_reported_at_once_and_readers_never_wait(folder):
    ledger = Ledger(folder / ".cost-pipeline", TABLES)

    def stale():
        with ledger.connect():
            reply = json.loads(run_cli("costs", "--format", "json", cwd=folder).stdout)
        return [notice["message"] for notice in reply["notices"] if notice["kind"] == "stale"]

    ledger.record_failure("databricks_usage", "No grant.")
    assert stale() == [
        "Stale: system.billing.usage has never been pulled. The last attempt failed: No grant."
    ]
    ledger.load_batches("databricks_usage", [])
    assert stale() == []


def test_the_dbt_unit_tests_pass(folder, tmp_path):
    dbt = ledger_dbt(folder / ".cost-pipeline")
    dbt.run("test", "--select", "test_type:unit", target_path=tmp_path)
    results = json.loads((tmp_path / "run_results.json").read_text())["results"]
    assert [result["status"] for result in results] == ["pass"] * 4
