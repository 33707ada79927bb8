"""What a pull request is told, and when it is checked again."""

import dataclasses
import json
from datetime import UTC, datetime, timedelta
from posixpath import normpath

import pytest

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.rest import RefusedError
from cost_pipeline.settings.platforms import DbtCloudSettings
from cost_pipeline.settings.reporting import AlertSettings, Route
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.workflows.pull_requests import follow, judge, publish
from cost_pipeline.workflows.push import push_target
from cost_pipeline.workflows.repositories.project_scope import ProjectScope
from cost_pipeline_tests.checkout.repository import write
from cost_pipeline_tests.pull_requests.conftest import on_both_forges
from cost_pipeline_tests.pull_requests.shop import (
    DRIFT,
    FCT_ORDERS,
    HARMLESS,
    NO_COUPON,
    SHOP,
    STG_ORDERS,
    imitate_dbt,
)
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn
from cost_pipeline_tests.stand_ins.server import DROP, Reply

pytestmark = pytest.mark.slow


def changed(pipeline):
    [record] = pipeline.state.checks()
    return [change.node.rpartition(".")[2] for change in pipeline.state.report(record).changes]


@on_both_forges
def test_it_waits_for_artifacts_checks_once_and_edits_one_comment(forge, team, pipeline):
    forge.page_size = 2
    pull = team.open("feature", NO_COUPON, ci=False)
    for _ in range(3):
        forge.add_comment(pull.number, "<!-- cost-pipeline x -->\nA copy", author="someone")
    pipeline.check_pulls()
    assert team.status(pull) == ("pending", "Waiting for CI's artifacts.")
    assert pipeline.check_pulls() == []

    team.compile(pull)
    assert pipeline.check_pulls() == ["artifacts arrived"]
    assert team.status(pull)[0] == "failure"
    assert "`coupon`" in team.comment(pull)
    assert pipeline.check_pulls() == []

    team.push(pull, HARMLESS, ci=False, force=True)
    pipeline.check_pulls()
    assert team.comment(pull).startswith("> **Out of date.**")
    team.compile(pull)
    pipeline.check_pulls()
    assert team.status(pull)[0] == "success"
    assert "Safe" in team.comment(pull).splitlines()[0]
    assert sum("A copy" in comment.body for comment in forge.comments) == 3


def test_artifacts_that_never_arrive_are_reported_and_a_late_one_still_counts(
    forge, team, pipeline
):
    pull = team.open("feature", HARMLESS)
    forge.runs[-1].expired = True
    pull.updated_at = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    pipeline.check_pulls()
    assert team.status(pull)[0] == "error"
    assert "never arrived, or have expired" in team.comment(pull)
    assert pipeline.check_pulls() == []
    team.compile(pull)
    pipeline.check_pulls()
    assert team.status(pull)[0] == "success"


def test_a_change_outside_the_project_gets_a_status_and_no_comment(forge, team, pipeline):
    pull = team.open("docs", {"README.md": "Hello"}, ci=False)
    pipeline.check_pulls()
    assert team.status(pull) == ("success", "No file of the dbt project changed.")
    assert forge.comments == []


@on_both_forges
def test_a_comment_whose_answer_is_lost_is_not_posted_twice(forge, team, pipeline):
    pull = team.open("feature", NO_COUPON)
    forge.fail(DROP, on=r"POST .*/(comments|notes)", after_handling=True)
    forge.fail(Reply("", 502), on="POST .*/statuses")
    pipeline.check_pulls()
    assert len(forge.comments) == len(forge.statuses) == 1
    assert team.status(pull)[0] == "failure"


def test_of_two_comments_from_a_race_the_older_stays(forge, team, pipeline):
    pull = team.open("feature", NO_COUPON)
    older, _ = (forge.add_comment(pull.number, "<!-- cost-pipeline ? -->\nOld") for _ in range(2))
    pipeline.check_pulls()
    assert forge.comments == [older]
    assert team.verdict(pull) == "Blocked"


def test_a_late_result_never_replaces_a_newer_one(forge, team, pipeline):
    followed, [project] = pipeline.followed, pipeline.followed.repository.projects
    pull = team.open("feature", NO_COUPON)
    old_head, _ = follow.check_pull_request(followed, project, pull.number)
    team.push(pull, DRIFT, force=True)
    same_head, _ = follow.check_pull_request(followed, project, pull.number)
    forge.label(pull, "cost-ack:nothing")
    pipeline.check_pulls()
    newest = forge.comments[0].body, list(forge.statuses)
    for late in (old_head, same_head):
        assert not publish.publish(pipeline.settings, followed.forge, *late)
        pipeline.state.save_check(*late)
    assert (forge.comments[0].body, forge.statuses) == newest
    assert pipeline.check_pulls() == []


@pytest.mark.parametrize("compiled", ["trial merge", "head"])
def test_another_authors_merge_is_not_blamed_on_it(forge, team, pipeline, compiled):
    pull = team.open("mine", HARMLESS, ci=False)
    team.merge(team.open("theirs", {"models/fct_orders.sql": None}, ci=False))
    team.compile(pull, commit=pull.head if compiled == "head" else None)
    if compiled == "trial merge":
        pipeline.check_pulls()
        assert team.status(pull)[1].startswith("Waiting for the baseline of")
    pipeline.store_merges()
    pipeline.check_pulls()
    assert changed(pipeline) == ["dim_stores"]
    assert team.status(pull)[0] == "success"


def test_a_branch_older_than_every_baseline_gets_its_own(forge, team, pipeline, tmp_path):
    pull = team.open("old", NO_COUPON, ci=False)
    team.compile(pull, commit=pull.head)
    tip = team.merge(team.open("newer", HARMLESS, ci=False))
    (pipeline.settings.home / "state.duckdb").unlink()
    assert pipeline.store_merges() == [tip]
    pipeline.check_pulls()
    assert pipeline.store_merges() == [team.first]
    assert pipeline.check_pulls() == ["baseline arrived"]
    assert team.status(pull)[0] == "failure"
    assert [(merge.commit, merge.previous) for merge in pipeline.state.merges()] == [(tip, None)]


def test_a_verdict_goes_out_of_date_only_when_main_touches_its_nodes(forge, team, pipeline):
    wider = {"models/fct_orders.sql": FCT_ORDERS.replace("id,", "id, 1 as one,")}
    pull = team.open("mine", wider)
    pipeline.check_pulls()
    team.merge(team.open("elsewhere", HARMLESS, ci=False))
    pipeline.store_merges()
    assert pipeline.check_pulls() == []

    reader = {"models/report.sql": "select id from {{ ref('fct_orders') }}"}
    commit = team.merge(team.open("reader", reader, ci=False))
    pipeline.store_merges()
    assert pipeline.check_pulls() == ["the base branch changed its nodes"]
    assert "Out of date" in team.comment(pull)
    assert commit[:12] in team.comment(pull)
    assert team.status(pull)[0] == "pending"
    assert pipeline.check_pulls() == []


@on_both_forges
def test_a_label_covers_only_what_was_there_when_a_writer_set_it(forge, team, pipeline):
    pull = team.open("feature", NO_COUPON)
    pipeline.check_pulls()
    forge.label(pull, "cost-ack:stg_orders", user="visitor")
    pipeline.check_pulls()
    assert team.status(pull)[0] == "failure"
    assert "set by `visitor`, is ignored" in team.comment(pull)

    forge.label(pull, "cost-ack:stg_orders")
    pipeline.check_pulls()
    assert team.status(pull)[0] == "success"
    assert "set by `writer`, acknowledges 1 finding." in team.comment(pull)

    team.push(pull, {"models/stg_orders.sql": STG_ORDERS.replace(", amount, coupon", "")})
    pipeline.check_pulls()
    assert team.status(pull)[0] == "failure"
    assert "came after it" in team.comment(pull)
    forge.label(pull, "cost-ack:stg_orders")
    pipeline.check_pulls()
    assert team.status(pull)[0] == "success"


def test_policy_comes_from_the_base_branch(forge, team, pipeline):
    lenient = {"cost-pipeline.yml": "ci: {advisory: true}"}
    pull = team.open("feature", NO_COUPON | lenient)
    pipeline.check_pulls()
    assert team.status(pull)[0] == "failure"
    team.commit("main", lenient)
    pipeline.check_pulls()
    state, description = team.status(pull)
    assert (state, description.split()[:2]) == ("success", ["Advisory.", "Blocked:"])


def test_artifacts_that_cannot_be_trusted_are_refused(forge, team, pipeline):
    name, innocent = "cost-pipeline-manifest", team.artifacts(team.first)
    other, bare, stale, planted = (
        team.open(branch, NO_COUPON | extra, ci=False)
        for branch, extra in (
            ("other", {"a.md": ""}),
            ("bare", {"b.md": ""}),
            ("stale", {"c.md": ""}),
            ("planted", {"target/manifest.json": innocent["manifest.json"]}),
        )
    )
    forge.upload(name, innocent | {"commit.txt": team.first}, other.head, other)
    forge.upload(name, innocent, bare.head, bare)
    for pull in (stale, planted):
        forge.upload(name, innocent | {"commit.txt": pull.head}, pull.head, pull)
    pipeline.check_pulls()
    assert "was compiled from commit" in team.comment(other)
    assert "has no commit.txt" in team.comment(bare)
    assert "committed in the repository" in team.comment(planted)
    assert [team.status(pull)[0] for pull in (other, bare, planted)] == ["error"] * 3
    assert "stg_orders" in team.comment(stale)
    assert not team.status(stale)[1].startswith("Safe")


def test_a_fork_is_never_compiled_here(forge, team, pipeline, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM_HOOK", "a team's webhook")
    alerts = AlertSettings(routes=(Route("finance", "TEAM_HOOK"),))
    pipeline.settings = dataclasses.replace(pipeline.settings, alerts=alerts)
    dbt = tmp_path / "dbt"
    dbt.write_text(f"#!/bin/sh\nenv > {tmp_path}/seen\necho 'select customer_secret'\nexit 1\n")
    dbt.chmod(0o755)
    pipeline.configure(compile_branches=True, dbt=str(dbt), wait_minutes=0)
    fork = team.open("fork", NO_COUPON, ci=False, fork=True)
    pipeline.check_pulls()
    assert not (tmp_path / "seen").exists()
    assert "gives forks no credentials" in team.comment(fork)

    own = team.open("own", DRIFT, ci=False)
    pipeline.check_pulls()
    assert forge.token not in (tmp_path / "seen").read_text()
    assert "a team's webhook" not in (tmp_path / "seen").read_text()
    assert "could not compile" in team.comment(own)
    assert "customer_secret" not in team.comment(own)


def test_a_project_that_reads_this_ones_relations_is_checked_too(forge, team, pipeline, tmp_path):
    reader = {"models/promotions.sql": "select coupon from {{ source('main', 'fct_orders') }}"}
    columns, source = ("id", "amount", "coupon"), ("main", "fct_orders")
    write(tmp_path / "t", imitate_dbt(reader, "marketing", columns, source))
    push_target(pipeline.settings, tmp_path / "t", commit="m1")
    narrower = {"models/fct_orders.sql": SHOP["models/fct_orders.sql"].replace(", coupon", "")}
    pull = team.open("feature", narrower, ci=False)
    # Slim CI compiles into a schema of its own.
    manifest = team.artifacts(pull.head)["manifest.json"].replace("main", "pr_1")
    files = {"manifest.json": manifest, "commit.txt": pull.head}
    forge.upload("cost-pipeline-manifest", files, pull.head, pull)
    pipeline.check_pulls()
    assert changed(pipeline) == ["fct_orders"]
    assert team.status(pull)[0] == "failure"
    assert "promotions" in team.comment(pull)


def test_artifacts_can_come_from_dbt_cloud(forge, team, pipeline, monkeypatch):
    def finish(job, commit, **options):
        files = {name: json.loads(text) for name, text in team.artifacts(commit).items()}
        cloud.add_run(job, {"dbt docs generate": files}, git_sha=commit, **options)

    with DbtCloudStandIn() as cloud:
        monkeypatch.setenv("DBT_CLOUD_API_TOKEN", cloud.token)
        ci, on_merge = cloud.add_job("CI", []), cloud.add_job("Merge", [])
        account = DbtCloudSettings(cloud.account_id, cloud.url)
        pipeline.settings = dataclasses.replace(pipeline.settings, dbt_cloud=account)
        pipeline.configure(projects=(ProjectSettings(".", None, ci, on_merge),))
        pull = team.open("feature", NO_COUPON, ci=False)
        pipeline.check_pulls()
        assert team.status(pull)[0] == "pending"
        finish(ci, pull.head)
        assert pipeline.check_pulls() == ["artifacts arrived"]
        assert team.status(pull)[0] == "failure"

        commit = team.merge(pull, ci=False)
        assert pipeline.store_merges() == []
        finish(on_merge, commit)
        assert pipeline.store_merges() == [commit]


def test_each_project_and_base_branch_has_its_own_result(forge, team, pipeline):
    second = {f"mart/{name}": text for name, text in SHOP.items()}
    second["mart/dbt_project.yml"] = "name: mart"
    commit = team.commit("main", {f"core/{name}": text for name, text in SHOP.items()} | second)
    release = team.commit("release", {"core/models/hotfix.sql": "select 1 as id"})
    projects = (ProjectSettings("core"), ProjectSettings("./mart/"))
    pipeline.configure(projects=projects, branches=("main", "release"))
    for team.project, name in (("mart", "mart"), ("core", "shop")):
        team.compile(commit=commit, name=name)
    team.compile(commit=release).branch = "release"
    assert pipeline.store_merges() == [commit, release, commit]
    assert release not in [merge.commit for merge in pipeline.state.merges()]

    team.commit("fix", NO_COUPON, start="release")
    team.compile(pull := forge.open("fix", base="release"))
    pipeline.check_pulls()
    assert {status[1:3] for status in forge.statuses} == {
        ("cost-pipeline-core", "failure"),
        ("cost-pipeline-mart", "success"),
    }
    assert "hotfix" not in team.comment(pull)


def test_every_file_that_can_change_a_build_counts_as_the_projects(team):
    project = {
        "dbt_project.yml": "name: shop\nmacro-paths: [../macros]",
        "models/a.md": "{% docs %}",
    }
    team.project = ".dbt"
    base, scope = team.commit("main", project), ProjectScope(Git(team.folder), ".dbt")
    counted = {".dbtignore": "a", "models/a.md": None, "models/b.sql": "", "../macros/m.sql": ""}
    inert = {"README.md": "Hello", ".gitignore": "target", "../notes.md": "{% docs %}"}
    head = team.commit("feature", counted | inert)
    assert set(scope.changed_files(base, head)) == {normpath(f".dbt/{name}") for name in counted}


def test_a_comment_that_is_refused_does_not_keep_back_the_status(forge, team, pipeline):
    pull = team.open("feature", NO_COUPON)
    forge.fail(Reply("", 403), on="POST .*/comments")
    with pytest.raises(RefusedError, match="pull-requests: write"):
        pipeline.check_pulls()
    assert team.status(pull)[0] == "failure"


def test_a_crash_is_reported_on_the_last_try(team, pipeline, monkeypatch):
    monkeypatch.setattr(judge, "check_projects", lambda *_, **__: 1 / 0)
    pull = team.open("feature", HARMLESS)
    pipeline.check_pulls()
    assert team.status(pull)[0] == "error"


def test_two_projects_of_one_name_are_refused_and_not_mixed(team, pipeline):
    commit = team.commit("main", {f"twin/{name}": text for name, text in SHOP.items()})
    pipeline.configure(projects=(ProjectSettings("twin"), ProjectSettings(".")))
    team.project = "twin"
    team.compile(commit=commit)
    with pytest.raises(InputError, match="`acme/analytics` is also named `shop`"):
        pipeline.store_merges()
    assert [merge.folder for merge in pipeline.state.merges()] == ["."]
