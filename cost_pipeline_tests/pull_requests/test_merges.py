"""Baselines, diffs and open items, as the merge sensor keeps them."""

import dataclasses
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from cost_pipeline.errors import ServiceError
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.workflows.merges import due, follow
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline_tests.pull_requests.conftest import on_both_forges
from cost_pipeline_tests.pull_requests.shop import DRIFT, FCT_ORDERS, HARMLESS, SHOP
from cost_pipeline_tests.stand_ins.server import DROP, Reply

pytestmark = pytest.mark.slow

HISTORY, STORES = "model.shop.order_history", "model.shop.dim_stores"


def diffs(pipeline):
    return {merge.commit: list(merge.changed) for merge in pipeline.state.merges()[1:]}


@on_both_forges
def test_no_merge_is_lost_to_downtime_or_an_outage(forge, team, pipeline):
    first = team.merge(team.open("a", HARMLESS, ci=False, title="Regions", description="Why"))
    team.commit("main", {"README.md": "Not part of any build"})
    second = team.merge(team.open("b", DRIFT, ci=False))
    forge.fail(Reply("", 500), times=4, on="/commits/")
    with pytest.raises(ServiceError):
        pipeline.store_merges()
    assert pipeline.store_merges() == [first, second]
    assert pipeline.store_merges() == []
    assert diffs(pipeline) == {first: [STORES], second: [HISTORY]}
    pull = pipeline.state.merges()[1].pull
    assert (pull.number, pull.title, pull.description) == (1, "Regions", "Why")


def test_a_merge_whose_artifact_is_late_gets_its_own_changes_back(forge, team, pipeline):
    pipeline.settings = dataclasses.replace(pipeline.settings, ci=CiSettings(file_issues=True))
    slow = team.merge(team.open("a", DRIFT, ci=False, title="Doubles"), ci=False)
    quick = team.merge(team.open("b", HARMLESS, ci=False))
    assert pipeline.store_merges() == [quick]
    assert pipeline.state.merges()[-1].earlier_commits == (slow,)
    assert [item.pull for item in pipeline.state.open_items()] == [None]
    assert forge.issues == []

    team.compile(commit=slow)
    assert pipeline.store_merges() == [slow]
    assert diffs(pipeline) == {slow: [HISTORY], quick: [STORES]}
    assert [item.pull.title for item in pipeline.state.open_items()] == ["Doubles"]
    assert ["Doubles" in issue.body for issue in forge.issues] == [True]


def test_a_rebase_gets_one_baseline_at_its_last_commit(forge, team, pipeline):
    pull = team.open("a", HARMLESS, ci=False)
    team.push(pull, DRIFT, ci=False)
    forge.git("update-ref", "refs/heads/main", pull.head)
    pull.state, pull.landed = "merged", pull.head
    forge.pulls_of = lambda commit: [pull]
    team.compile(commit=pull.head)
    assert pipeline.store_merges() == [pull.head]
    assert diffs(pipeline) == {pull.head: [STORES, HISTORY]}
    assert pipeline.state.merges()[-1].earlier_commits == ()


def test_an_expired_artifact_is_made_up_for_by_compiling(forge, team, pipeline, monkeypatch):
    commit = team.merge(team.open("a", HARMLESS, ci=False))
    forge.runs[-1].expired = True
    assert pipeline.store_merges() == []
    compiled = []

    def compile_(self, git, project, commit, catalog):
        compiled.append(commit)
        return pipeline.state.baseline("shop", team.first)

    monkeypatch.setattr(Followed, "compile", compile_)
    pipeline.configure(wait_minutes=0)
    assert pipeline.store_merges() == compiled == [commit]


def test_a_force_push_to_main_drops_the_old_commit_and_stores_the_new(team, pipeline):
    team.merge(team.open("a", HARMLESS, ci=False), ci=False)
    assert pipeline.store_merges() == []
    rewritten = team.commit("main", DRIFT, start=team.first)
    team.compile(commit=rewritten)
    shutil.rmtree(pipeline.followed.folder)
    assert pipeline.store_merges() == [rewritten]
    assert diffs(pipeline) == {rewritten: [HISTORY]}
    assert pipeline.state.pending_merges(pipeline.state.merges()[0].place) == []


def test_a_run_that_dies_between_its_steps_is_still_owed(forge, team, pipeline):
    commit = team.merge(team.open("a", HARMLESS, ci=False))
    [(project, _)] = due.owed_baselines(pipeline.followed)
    follow.store_baseline(pipeline.followed, project, commit)
    assert pipeline.store_merges() == [commit]
    assert diffs(pipeline) == {commit: [STORES]}


def test_a_week_old_baseline_is_taken_again(forge, team, pipeline):
    [merge] = pipeline.state.merges()
    aged = replace(merge, stored_at=datetime.now(UTC) - timedelta(days=8))
    pipeline.state.save_merge(aged, pipeline.state.baseline("shop", team.first))
    team.compile(commit=team.first, source_columns=("id", "amount", "coupon"))
    assert pipeline.store_merges() == [team.first]
    source = pipeline.state.baseline("shop", team.first).nodes["source.shop.raw.orders"]
    assert len(source.catalog.columns) == 3
    assert pipeline.store_merges() == []


@on_both_forges
def test_items_are_filed_once_and_close_when_their_cause_is_gone(forge, team, pipeline):
    pipeline.settings = dataclasses.replace(pipeline.settings, ci=CiSettings(file_issues=True))
    title = "/merge @everyone `x`\n/approve"
    team.merge(team.open("a", DRIFT, ci=False, title=title))
    forge.fail(DROP, on=r"POST .*/issues$", after_handling=True)
    with pytest.raises(ServiceError):
        pipeline.store_merges()
    pipeline.store_merges()
    [item], [issue] = pipeline.state.open_items(), forge.issues
    assert (item.kind, item.node, item.pull.number) == ("full_refresh", HISTORY, 1)
    assert item.issue_url.endswith(f"/issues/{issue.number}")
    assert "`dbt build --full-refresh --select order_history`" in issue.body

    team.merge(team.open("b", {"models/order_history.sql": SHOP["models/order_history.sql"]}))
    pipeline.store_merges()
    assert item.id not in [each.id for each in pipeline.state.open_items()]
    assert not issue.is_open


def test_each_kind_of_item_opens_and_closes(forge, team, pipeline):
    def merge(files, **options):
        team.merge(team.open(f"b{len(forge.pulls)}", files, ci=False), **options)
        pipeline.store_merges()
        return {(item.kind, item.node.rpartition(".")[2]) for item in pipeline.state.open_items()}

    assert merge({"models/exposures.yml": "# ref('fct_orders')"}) == set()
    damage = {
        "models/dim_stores.sql": None,
        "models/fct_orders.sql": FCT_ORDERS.replace(", coupon", ""),
    }
    assert merge(damage, source_columns=("id", "amount", "coupon")) == {
        ("at_risk", "sales"),
        ("orphaned", "dim_stores"),
        ("source_column", "orders"),
    }
    items = {item.kind: item for item in pipeline.state.open_items()}
    assert items["at_risk"].owner == "Finance"
    assert (items["source_column"].columns, items["source_column"].reach) == (("note",), 4)
    assert items["source_column"].pull is None
    assert merge(HARMLESS) == {("at_risk", "sales")}
    assert merge({"models/fct_orders.sql": FCT_ORDERS}) == set()


def test_a_metric_and_a_join_at_risk_stay_open_until_their_column_is_back(team, pipeline):
    context = (
        "joins: [{name: by_coupon, condition: fct_orders.coupon = dim_stores.id}]\n"
        "metrics: [{name: coupons, model: fct_orders, expression: count(coupon), owner: Growth}]"
    )
    policy = {"cost-pipeline.yml": "check: {context_file: context.yml}", "context.yml": context}
    narrower = {"models/fct_orders.sql": FCT_ORDERS.replace(", coupon", "")}
    both = {("by_coupon", None, 1), ("coupons", "Growth", 1)}
    for files, expected in (
        (policy | narrower, both),
        (HARMLESS, both),
        ({"models/fct_orders.sql": FCT_ORDERS}, set()),
    ):
        team.merge(team.open("feature", files, ci=False))
        pipeline.store_merges()
        items = pipeline.state.open_items()
        assert {(i.node.rpartition(".")[2], i.owner, i.pull.number) for i in items} == expected
