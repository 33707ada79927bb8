import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from msgspec.structs import replace

from cost_pipeline.check.cost.report import CostReport, NodeCost
from cost_pipeline.errors import InputError
from cost_pipeline.insights.explanation import drivers_of
from cost_pipeline.manifest.project import Project
from cost_pipeline.render.insights.why import why_text
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.workloads import find_focus
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.insights.alerts import send_alerts
from cost_pipeline.workflows.insights.analysis import open_analysis
from cost_pipeline.workflows.insights.report import write_report
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline.workflows.insights.what_if import what_if
from cost_pipeline.workflows.insights.why import explain, explanation_of
from cost_pipeline_tests.insights.shop import DEPLOYED, MERGED, NOW, ORDERS, PERSON

pytestmark = pytest.mark.slow

BILLS = Path(__file__).parents[3] / "shared/cases/bills"


def test_a_first_install_blames_the_merge_from_git(shop, settings, cli):
    done = cli(
        "why",
        "--format",
        "json",
        cwd=shop.repository,
        env={"COST_PIPELINE_HOME": str(settings.home)},
    )
    [step] = json.loads(done.stdout)["steps"]
    assert (step["node"], step["date"], step["commit"]) == (ORDERS, str(DEPLOYED), shop.commit)
    # 340 more seconds, twice a day, at 24 DBU an hour and $0.70, partly shared with another job.
    assert 85 < Decimal(step["monthly"]) < 100
    assert "Merge #12 modified it 2 days earlier." in step["evidence"]
    assert step["other_commits"] == []
    assert PERSON not in done.stdout


def test_outside_a_repository_it_says_that_no_merge_explains_it(settings, cli):
    done = cli("why", "ORDERS", env={"COST_PIPELINE_HOME": str(settings.home)})
    assert "`orders` and its 1 test cost" in done.stdout
    assert "No merge explains it: none is known" in " ".join(done.stdout.split())


def test_the_parts_add_up_to_the_change_in_costs(settings):
    change = explain(settings).change
    with open_marts(settings.home) as marts:
        before, after = (
            read_costs(marts, "day", period.start, period.end).total
            for period in (change.before, change.after)
        )
    assert (change.cost_before, change.cost_after) == (before, after)
    assert sum(part.amount for part in change.parts) == after - before
    assert (change.causes[0].subject, change.causes[0].part) == (ORDERS, "dearer_builds")


def test_a_stored_merge_sets_its_prediction_beside_the_bill(shop, settings):
    predicted = NodeCost(
        node=ORDERS,
        name="orders",
        kind="modified",
        cause=ORDERS,
        status="priced",
        monthly_delta=Decimal(80),
        low=Decimal(60),
        high=Decimal(120),
        method="history",
        runs_per_month=Decimal(60),
        runs_source="observed",
    )
    at = datetime.combine(MERGED, time(15), UTC)
    merge = Merge(
        project="shop",
        commit=shop.commit,
        merged_at=at,
        stored_at=at,
        previous="0" * 40,
        changed={ORDERS: "modified"},
        predicted=CostReport(monthly_delta=Decimal(80), nodes=(predicted,)),
    )
    State(settings.home).save_merge(merge, Project("shop", "databricks", {}))

    why = explain(settings)
    [outcome], [method] = why.predictions, why.methods
    assert (outcome.status, outcome.predicted) == ("measured", 80)
    assert outcome.actual == why.steps[0].monthly
    assert (method.method, method.bias, method.within_range) == ("history", 80 - outcome.actual, 1)
    assert why.steps[0].other_commits == ()
    [early] = explain(settings, until=date(2026, 4, 12)).predictions
    assert (early.status, early.actual) == ("waiting", None)


def test_the_nodes_that_one_merge_moved_are_one_cause(settings):
    why = explain(settings)
    [step], cause = why.steps, why.change.causes[0]
    twin = replace(cause, subject="model.shop.twin", amount=Decimal(-5))
    why = replace(
        why,
        steps=(step, replace(step, subject=twin.subject, monthly=Decimal(-9))),
        change=replace(why.change, causes=(cause, twin)),
    )
    [driver] = drivers_of(why)
    assert (driver.amount, driver.cause.name, driver.other_nodes) == (cause.amount - 5, "orders", 1)


def test_a_large_fall_outranks_a_small_rise(settings):
    why = explain(settings)
    rise, fall, small = (
        replace(why.change.causes[0], subject=str(amount), amount=Decimal(amount))
        for amount in (30, -40, 1)
    )
    why = replace(why, change=replace(why.change, causes=(fall, rise, small)))
    assert [driver.amount for driver in drivers_of(why)] == [30, -40, 1]


def test_a_node_with_hidden_bytes_has_no_change_rather_than_a_free_one(settings):
    with open_analysis(settings) as analysis:
        analysis.scope.query(
            "create table hidden as "
            "select * replace (null::decimal(28, 9) as cost) from spend; "
            "create or replace view spend as from hidden"
        )
        why = explanation_of(analysis, find_focus(analysis.scope, "orders"))
    assert (why.change, why.notices[0][:31]) == (None, "The cost of `orders` is unknown")
    assert not why.searched_for_steps


def test_one_day_is_too_little_to_compare(settings):
    why = explain(settings, until=date(2026, 3, 2))
    assert (why.change, why.steps) == (None, ())
    assert "Steps could not be looked for: that takes a week" in why_text(why)
    assert "No step was found" not in why_text(why)


def test_history_with_no_bill_is_unknown_rather_than_free(shop, tmp_path):
    settings = Settings(home=tmp_path)
    import_files(
        [shop.repository.parent / "exports/databricks/system.query.history.jsonl.gz"], settings
    )
    report = write_report(settings, now=NOW).report
    assert (report.total, report.savings.monthly_spend, report.forecast.spent) == (None, None, None)
    assert (report.why.change, report.what_if, report.savings.monthly_total) == (None, None, None)
    assert any("Steps could not be looked for" in notice for notice in report.why.notices)
    assert send_alerts(settings, now=NOW).sent == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "order"}, "Did you mean `orders`"),
        ({"name": "'; drop table x; --"}, "has no node"),
        ({"since": date(2030, 1, 1)}, "no spend in these days"),
        ({"since": date(2026, 4, 2), "until": date(2026, 4, 1)}, "is after"),
        ({"days": 30}, "do not fit"),
    ],
)
def test_a_question_with_no_answer_says_why(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        explain(settings, **arguments)


@pytest.mark.skipif(not BILLS.exists(), reason="the bills with known answers are absent")
@pytest.mark.parametrize("platform", ["bigquery", "databricks"])
def test_what_is_planted_in_the_known_bills_is_found(platform, tmp_path, monkeypatch):
    case, settings = BILLS / platform, Settings(home=tmp_path)
    monkeypatch.chdir(tmp_path)
    import_files([*case.glob("*.gz"), case / "manifest.json"], settings)
    planted = json.loads((case / "expected.json").read_text())["planted"]

    step = planted["step_increase"]
    steps = explain(settings).steps
    found = [(each.node, str(each.date), each.commit) for each in steps if each.monthly > 0]
    assert found == [(step["node"], step.get("day") or step["date"], None)]
    # A build that takes longer leaves those beside it a smaller share of the warehouse.
    assert all("runs beside it" in " ".join(each.evidence) for each in steps if each.monthly < 0)
    savings = find_savings(settings).savings
    dearest_view = next(saving.node for saving in savings if saving.kind == "test_on_view")
    unread = [saving.node for saving in savings if saving.kind == "unread_model"]
    if platform == "bigquery":
        assert dearest_view == planted["test_on_view"]["view"]
        assert unread == [planted["unread_table"]["node"]]
    else:
        assert (dearest_view, unread) == (planted["view_test"]["model"], [])
        truth = Decimal(planted["four_hourly_job"]["saving"])
        assert abs(what_if(settings, "four_hourly").saving / truth - 1) < 0.1
