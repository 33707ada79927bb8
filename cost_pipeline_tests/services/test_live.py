"""The read-only live suite. Name a settings file in COST_PIPELINE_LIVE_CONFIG to run it."""

import os
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from cost_pipeline.forges.protocol import Comment, Issue, Status
from cost_pipeline.platforms.bigquery.history import connect_bigquery
from cost_pipeline.platforms.databricks.history import connect_databricks
from cost_pipeline.platforms.history import Window
from cost_pipeline.settings import load_settings
from cost_pipeline.settings.reporting import AlertSettings
from cost_pipeline.settings.repositories import ProjectSettings, RepositorySettings
from cost_pipeline.slack import post_message
from cost_pipeline_tests.pull_requests.shop import DRIFT, HARMLESS, Team
from cost_pipeline_tests.services.conftest import MARCH, dbt_cloud_settings
from cost_pipeline_tests.services.live_checks import CHECKS, followed
from cost_pipeline_tests.services.read_only import WouldWriteError, forbid_writes
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn, run_results
from cost_pipeline_tests.stand_ins.github import GitHubStandIn
from cost_pipeline_tests.stand_ins.gitlab import GitLabStandIn
from cost_pipeline_tests.stand_ins.slack import SlackStandIn

PREFIX = "COST_PIPELINE_LIVE_"
CONFIG = os.environ.get(f"{PREFIX}CONFIG")


@pytest.mark.skipif(not CONFIG, reason=f"set {PREFIX}CONFIG")
@pytest.mark.parametrize("name", CHECKS)
def test_the_live_service(name, tmp_path, monkeypatch):
    run_live(name, Path(CONFIG), tmp_path, monkeypatch)


def run_live(name, config, home, monkeypatch):
    monkeypatch.undo()  # the stand-ins' tokens
    monkeypatch.delenv("NO_GCE_CHECK")
    for variable in [variable for variable in os.environ if variable.startswith(PREFIX)]:
        monkeypatch.setenv(variable.removeprefix(PREFIX), os.environ[variable])
        monkeypatch.delenv(variable)
    forbid_writes(monkeypatch)
    today = datetime.now(UTC).date()
    settings = replace(load_settings(config), home=home)
    CHECKS[name](settings, Window(today - timedelta(1), today + timedelta(1)))


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """dbt Cloud, Slack and both forges, with something for every check to look at."""
    with ExitStack() as stack:
        cloud, slack = stack.enter_context(DbtCloudStandIn()), stack.enter_context(SlackStandIn())
        job, forges = cloud.add_job("ci", ["dbt build"]), []
        for kind in (GitHubStandIn, GitLabStandIn):
            folder = tmp_path_factory.mktemp(kind.kind)
            forges.append(forge := stack.enter_context(kind(folder)))
            team = Team(forge, folder)
            team.merge(team.open("merged", HARMLESS, ci=False), ci=False)
            pull = team.open("open", DRIFT)
            forge.label(pull, "a label")
            forge.add_comment(pull.number, "Ours")
            results = run_results(kind.kind, {"model.shop.a": "success"})
            files = {"run_results.json": results, "manifest.json": {"nodes": {}}}
            cloud.add_run(job, {"dbt build": files}, git_sha=pull.head)
        yield SimpleNamespace(cloud=cloud, slack=slack, forges=forges, job=job)


@pytest.fixture
def settings(platforms, others, tmp_path, monkeypatch):
    forbid_writes(monkeypatch)
    monkeypatch.setenv("FORGE_SECRET", others.forges[0].token)
    monkeypatch.setenv("HOOK", others.slack.webhook("all"))
    return replace(
        platforms.settings(tmp_path),
        dbt_cloud=dbt_cloud_settings(others.cloud),
        alerts=AlertSettings(webhook_variable="HOOK"),
    )


def on(forge, settings, job):
    repository = RepositorySettings(
        name=forge.name,
        forge=forge.kind,
        api_url=forge.api_url,
        token_variable="FORGE_SECRET",
        projects=(ProjectSettings(dbt_cloud_ci_job=job),),
    )
    return replace(settings, home=settings.home / forge.kind, repositories=(repository,))


@pytest.mark.parametrize("name", CHECKS)
def test_the_stand_ins_pass_the_same_checks(name, settings, others):
    for forge in others.forges if name.startswith("forge") else others.forges[:1]:
        try:
            CHECKS[name](on(forge, settings, others.job), MARCH)
        except pytest.skip.Exception as skipped:
            pytest.fail(f"The check looked at nothing: {skipped}")
    assert not others.slack.messages


def test_a_live_run_takes_its_settings_and_variables_and_is_guarded(others, tmp_path, monkeypatch):
    config, webhook = tmp_path / "live.yml", others.slack.webhook("all")
    config.write_text("alerts: {webhook_variable: HOOK}")
    with pytest.MonkeyPatch.context() as shell:
        shell.setenv(f"{PREFIX}HOOK", webhook)
        shell.setenv(f"{PREFIX}CONFIG", str(config))
        run_live("slack_webhooks_exist", config, tmp_path, monkeypatch)
        with pytest.raises(WouldWriteError):
            post_message(webhook, {"text": "Hello"})
        monkeypatch.undo()


def test_no_write_of_any_client_gets_past_the_guard(settings, platforms, others):
    bigquery, databricks = (
        connect_bigquery(settings.bigquery),
        connect_databricks(settings.databricks),
    )
    changes = (
        "DELETE FROM a.b.c WHERE TRUE",
        "SELECT 1; DROP TABLE a.b.c",
        "CREATE TABLE b.c AS SELECT 1",
    )
    writes = [(post_message, others.slack.webhook("all"), {"text": "Hello"})]
    writes += [(databricks.rows, sql) for sql in changes]
    writes += [(lambda sql: bigquery.rows(sql, max_bytes_billed=2**30), sql) for sql in changes]
    for server in others.forges:
        [forge] = (each.forge for each in followed(on(server, settings, others.job)))
        [pull], comment = forge.open_pull_requests(), Comment(1, "", None)
        writes += [
            (forge.add_comment, pull.number, "Hello"),
            (forge.edit_comment, pull.number, comment, "Hello"),
            (forge.delete_comment, pull.number, comment),
            (forge.set_status, pull, Status("x", "success", "Fine.")),
            (forge.file_issue, "A title", "Hello"),
            (forge.close_issue, Issue(1, "", None, True)),
        ]
    servers = (platforms.bigquery, platforms.databricks, others.slack, *others.forges)
    for server in servers:
        server.reset()
    for call, *arguments in writes:
        with pytest.raises(WouldWriteError):
            call(*arguments)
    assert {request.method for server in servers for request in server.requests} <= {"GET"}
