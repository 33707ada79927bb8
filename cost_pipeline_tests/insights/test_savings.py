import json
from dataclasses import replace
from decimal import Decimal

import pytest

from cost_pipeline.demo.bills.databricks import write_databricks
from cost_pipeline.demo.bills.workload import simulate
from cost_pipeline.errors import InputError
from cost_pipeline.store.queries.dbt_cloud import read_cloud_jobs, read_meter_saving
from cost_pipeline.workflows.insights.analysis import open_analysis
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline.workflows.insights.what_if import what_if
from cost_pipeline_tests.insights.shop import CONTACTS, FIRST, NOW, ORDERS, WAREHOUSES, routines


@pytest.fixture(scope="module")
def savings(shop):
    found = find_savings(shop.settings).savings
    return {(saving.kind, saving.node): saving for saving in reversed(found)}


def simulated_bill(folder, workload, warehouses=WAREHOUSES):
    return write_databricks(folder, simulate(workload, FIRST, NOW, 1), warehouses, NOW)


def test_each_kind_of_waste_is_found_and_nothing_else(savings):
    assert savings.keys() == {
        ("test_on_view", CONTACTS),
        ("test_too_often", ORDERS),
        ("unread_model", "model.shop.forgotten"),
        ("abandoned_relation", "model.shop.kept"),
        ("abandoned_relation", "model.shop.retired"),
        ("idle_warehouse", None),
    }


def test_a_view_becomes_a_table_net_of_its_build_and_with_column_mapping(savings, tmp_path):
    saving = savings["test_on_view", CONTACTS]

    def as_table(step):
        is_test = step.node and step.node.startswith("test.") and "contacts" in step.node
        return replace(
            step, seconds=200 if step.node == CONTACTS else 4 if is_test else step.seconds
        )

    # As the routines stand since the last change to them.
    today = [replace(each, since=FIRST) for each in routines() if each.until > NOW.date()]
    fixed = [replace(each, tasks=tuple(map(as_table, each.tasks))) for each in today]
    saved = simulated_bill(tmp_path, today) - simulated_bill(tmp_path, fixed)
    assert float(saving.monthly) == pytest.approx(float(saved) / 49.4 * 30, rel=0.15)
    assert "materialized='table'" in saving.edit
    assert "'delta.columnMapping.mode': 'name'" in saving.edit


def test_unread_states_the_days_and_accounts_covered(savings):
    evidence = " ".join(savings["unread_model", "model.shop.forgotten"].evidence)
    assert (
        "50 days with reads on record from 2026-03-02 to 2026-04-20, in the workspace 1000000001"
        in evidence
    )


def test_an_abandoned_table_saves_its_measured_storage(savings):
    saving = savings["abandoned_relation", "model.shop.kept"]
    assert (saving.monthly, saving.edit) == (Decimal("5.12"), "drop table `main`.`marts`.`kept`;")


def test_storage_that_was_not_measured_is_unknown_and_last(shop, cli):
    done = cli("savings", "--format", "json", env={"COST_PIPELINE_HOME": str(shop.settings.home)})
    *known, last = json.loads(done.stdout)["savings"]
    amounts = [Decimal(saving["monthly"]) for saving in known]
    assert amounts == sorted(amounts, reverse=True)
    assert (last["kind"], last["monthly"]) == ("abandoned_relation", None)


def test_a_shorter_auto_stop_saves_what_a_simulation_does(savings, tmp_path):
    sooner = (replace(WAREHOUSES[0], auto_stop_minutes=1), WAREHOUSES[1])
    saved = simulated_bill(tmp_path, routines()) - simulated_bill(tmp_path, routines(), sooner)
    monthly = float(saved) / 49.4 * 30
    assert float(savings["idle_warehouse", None].monthly) == pytest.approx(monthly, rel=0.05)


@pytest.mark.parametrize(("keep_every", "hours"), [(None, ()), (3, range(0, 24, 6))])
def test_the_what_if_matches_a_simulation_without_those_runs(shop, tmp_path, keep_every, hours):
    slower = [
        replace(each, hours=hours) if each.name == "frequent" else each for each in routines()
    ]
    truth = simulated_bill(tmp_path, routines()) - simulated_bill(tmp_path, slower)
    result = what_if(shop.settings, "Frequent", keep_every=keep_every, since=FIRST)
    assert float(result.saving) == pytest.approx(float(truth), rel=0.02)
    assert result.saving > 5 * result.attributed


def test_a_what_if_needs_a_day_whose_bill_is_whole(shop):
    with pytest.raises(InputError, match="None of these days has its whole bill"):
        what_if(shop.settings, "Frequent", since=NOW.date())


def test_dropping_a_metered_job_saves_its_bytes(shop):
    result = what_if(shop.settings, "Nightly")
    assert result.saving == result.attributed
    assert (result.on_dbt_cloud, result.meter_monthly) == (True, 0)
    assert float(result.monthly) == pytest.approx(30 * 100 / 1024 * 6.25, rel=0.06)


@pytest.mark.parametrize(
    ("billable", "is_incomplete", "saved"),
    [(0, False, 0), (300, False, 0.5), (20, False, 0.2), (300, True, None)],
)
def test_the_meter_falls_by_the_dropped_builds_past_the_allowance(
    settings, billable, is_incomplete, saved
):
    with open_analysis(settings) as analysis:
        analysis.scope.query(
            f"""
            create or replace view fct_dbt_cloud_meter as
            select date '2026-04-10' as day, *, billable_models / 100 as cost,
                {is_incomplete} as is_incomplete
            from (values ('dbt_cloud:7', 100, 0), ('dbt_cloud:8', 900, {billable}))
                as t(job, models_built, billable_models)
            """
        )
        assert read_meter_saving(analysis.scope, "dbt_cloud:7", 0.5) == saved
        assert (read_cloud_jobs(analysis.scope)[0].meter_cost is None) == is_incomplete


def test_the_command_prints_savings_and_what_ifs(shop, cli):
    env = {"COST_PIPELINE_HOME": str(shop.settings.home)}
    assert "Make `contacts` a table" in cli("savings", env=env).stdout
    assert (
        "Keeping 1 run in 2 of `frequent`" in cli("savings", "--slow", "frequent", env=env).stdout
    )
    unknown = cli("savings", "--drop", "hourly", env=env)
    assert (unknown.returncode, "Give one of frequent" in unknown.stderr) == (3, True)
