"""Whose each dollar of a Databricks bill is, and what the ledger knows of its runs."""

from decimal import Decimal

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.notices import ledger_notices
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.databricks.company import UUID, Account, at
from cost_pipeline_tests.ledger.rows import statement

pytestmark = pytest.mark.slow

ON_A_DAY = "day = '2026-03-05'"


def ask(settings, sql):
    with open_marts(settings.home) as marts:
        return marts.connection.execute(sql).fetchall()


def costs(settings, key, where="true"):
    query = f"select {key}, round(sum(cost), 2)::double from fct_costs where {where} group by 1"
    return dict(ask(settings, query))


def test_every_dollar_has_a_workload(settings):
    assert costs(settings, "workload", ON_A_DAY) == {
        "cluster:forgotten": 24,
        "cluster:stream": 24,
        "cluster:borrowed": 12.5,
        "cluster:shared": 50,
        "cluster:lingering": 14.5,
        "job:11": 9,
        "job:12": 9,
        "job:13": 9,
        "job:14": 2,
        "job:15": 2,
        "job:16": 1,
        "job:17": 2,
        "job:load_orders": 2,
        "pipeline:p1": 2,
        **{f"endpoint:{name}": 24 for name in ("rare", "busy", "untracked", "sleeps")},
        "product:predictive_optimization": 1,
        "warehouse:w": 3,
        "model.shop.orders": 3,
        "model.shop.mv": 3,
        "model.shop.py": 2,
    }


def test_workloads_have_the_names_that_people_gave_them(settings):
    names = dict(ask(settings, "select workload, name from dim_workloads"))
    subjects = ("job:11", "job:load_orders", "pipeline:p1", "cluster:stream", "endpoint:rare")
    assert [names[each] for each in subjects] == [
        *("roomy", "load_orders", "events", "The stream", "rare")
    ]


def test_the_nearest_tag_gives_the_team_from_the_day_that_it_was_set(settings):
    assert costs(settings, "team", "workload = 'job:11'") == {"platform": 90, "ads": 45}
    assert costs(settings, "team", f"{ON_A_DAY} and resource = 'w'") == {"bi": 5, "finance": 1}
    assert costs(settings, "team", "workload = 'cluster:stream'") == {"science": 360}


def test_redacted_statements_are_told_apart_by_their_tags_and_what_they_wrote(settings):
    found = ask(
        settings, f"select principal, node, stage from fct_statement_costs where {ON_A_DAY}"
    )
    assert {name: (node, stage) for name, node, stage in found} == {
        "build": ("model.shop.orders", "production"),
        "untagged": ("model.shop.orders", "production"),
        "ana@example.com": ("model.shop.orders", "dev"),
        "freshness": (None, "freshness"),
        "person": (None, None),
    }


def test_a_python_models_runs_in_other_schemas_are_its_own_but_not_productions(settings):
    that_day = "day = '2026-03-03' and product = 'JOBS'"
    stages = costs(settings, "stage", f"{that_day} and node = 'model.shop.py'")
    assert stages == {"production": 2, "ci": 1, "dev": 1}
    assert costs(settings, "workload", that_day)["job:nightly-copy-orders"] == 1


def test_a_run_that_crosses_midnight_is_one_run_with_its_whole_cost(settings):
    runs = "select is_failed, cost::double, hour(ended_at) from fct_runs"
    found = ask(settings, f"{runs} where workload = 'job:14' and {ON_A_DAY} order by started_at")
    assert found == [(True, 0.5, 23), (False, 1.5, 1)]


def test_activity_shows_runs_their_length_and_the_clusters_size(settings):
    activity = "select runs, run_ms, size, size_name from fct_activity where workload"
    assert ask(settings, f"{activity} = 'job:13' and day(day) in (13, 14) order by day") == [
        (1, 3_600_000, 9, "m5.large"),
        (1, 3_600_000, 5, "m5.large"),
    ]
    assert ask(settings, f"{activity} = 'pipeline:p1' and {ON_A_DAY}") == [(1, None, None, None)]


def test_a_read_of_files_is_kept_without_their_path(settings):
    assert ask(settings, "select distinct relation from fct_reads") == [("path:",)]


def test_a_bare_bill_with_the_cost_of_machines_and_a_shortened_workspace_id(tmp_path):
    account = Account()
    account.run(f"ADF_copy_{UUID}", at(0), 1)
    for job in ("7", "7", "load", "load"):
        account.run(job, at(0), 0.5)
    account.bill("SQL", at(0), at(0, 1), 6, warehouse_id="w")
    for name in [name for name in account.tables if "billing" not in name]:
        del account.tables[name]
    for row, last in zip(account.tables["system.billing.usage"], "666660", strict=True):
        row["workspace_id"] = f"406259969429831{last}"
    tagged = {"warehouse_name": "New", "warehouse_size": "SMALL", "tags": {"team": "Research"}}
    account.add("compute.warehouses", warehouse_id="new", change_time=at(-1), **tagged)
    account.add("query.history", **statement("not billed yet", str(at(0)), 1, warehouse="new"))
    ledger = LedgerSettings(databricks_machine_cost_per_dbu=Decimal("0.25"))
    settings = Settings(tmp_path / "home", ledger=ledger)
    import_files([account.write(tmp_path / "exports")], settings)

    billed = {"job:ADF_copy": 3.5, "job:7": 3.5, "job:load": 3.5, "warehouse:w": 6}
    assert costs(settings, "workload") == billed | {"warehouse:new": None}
    assert costs(settings, "team", "resource = 'new'") == {"research": None}
    assert costs(settings, "product", "is_estimate") == {"CLOUD_MACHINES": 7.5}
    assert ask(settings, "select bill from dim_days") == [(9,)]
    with open_marts(settings.home) as marts:
        assert any("cut to 15 digits" in notice.message for notice in ledger_notices(marts))
