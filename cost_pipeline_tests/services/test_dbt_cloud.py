import json
import time
from datetime import UTC, datetime

import pytest

from cost_pipeline.errors import ServiceError
from cost_pipeline.platforms.dbt_cloud.artifacts import download_artifacts, find_ci_run
from cost_pipeline.platforms.dbt_cloud.client import DbtCloud
from cost_pipeline.platforms.dbt_cloud.records import RunStep
from cost_pipeline.settings import Settings
from cost_pipeline_tests.services.conftest import MARCH, dbt_cloud_settings, pull_everything, stored
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn, run_results
from cost_pipeline_tests.stand_ins.server import DROP, Reply

A, B = "model.shop.a", "model.shop.b"
SHA = "a" * 40


@pytest.fixture
def server():
    with DbtCloudStandIn() as server:
        yield server


def results(*args, **kwargs):
    return {"run_results.json": run_results(*args, **kwargs)}


def pulled(server, home, sql, **changes):
    pull_everything(Settings(home, dbt_cloud=dbt_cloud_settings(server, **changes)))
    return stored(home, sql)


def test_jobs_come_with_their_selectors_and_only_live_schedules(server, tmp_path):
    server.add_job("hourly", ["dbt build -s tag:hourly"], cron="5 * * * *")
    server.add_job("by hand", ["dbt run"])
    server.add_job("old", ["dbt run"], state=2)
    server.add_job("another project's", ["dbt run"], project_id=2)
    sql = "select name, cron, execute_steps, is_active from raw.dbt_cloud_jobs order by job_id"
    assert pulled(server, tmp_path, sql, project_ids=(1,)) == [
        ("hourly", "5 * * * *", ["dbt build -s tag:hourly"], True),
        ("by hand", None, ["dbt run"], True),
        ("old", None, ["dbt run"], False),
    ]


def test_builds_come_from_the_build_steps_and_never_the_last_artifact(server, tmp_path):
    steps = {
        "dbt run -s a": results("first", {A: "success"}),
        "dbt build -s b": results("second", {B: "error"}),
        "dbt test": results("second", {B: "error"}),
        "dbt run -s skipped": None,
        "dbt docs generate": results("docs", {A: "success", B: "success"}, which="generate"),
    }
    server.add_run(1, steps, status=20, git_sha=SHA, trigger={"gitlab_merge_request_id": 12})
    server.add_run(1, steps, at="2026-05-01 00:00:00")
    server.add_run(1, steps, status=3)
    sql = "select step_index, node_id, status, invocation_id from raw.dbt_cloud_builds order by 1"
    assert pulled(server, tmp_path, sql) == [(4, A, "success", "first"), (5, B, "error", "second")]
    runs = stored(tmp_path, "select status, git_sha, pull_request from raw.dbt_cloud_runs")
    assert runs == [("error", SHA, 12)]


def test_results_that_are_gone_are_unknown_and_not_none(server, tmp_path):
    server.add_run(1, {"dbt build": {}})
    server.add_run(1, {"dbt build": {"run_results.json": '{"metadata": '}})
    server.add_run(1, run_steps=[])
    server.add_run(1, run_steps=[{"index": 1, "name": "A name that we do not know", "status": 10}])
    server.add_run(1, {"dbt source freshness": {}})
    assert pulled(server, tmp_path, "select status from raw.dbt_cloud_builds") == [("unknown",)] * 4


@pytest.mark.parametrize(
    ("name", "builds"),
    [
        ("Invoke dbt with `dbt build --exclude tag:docs`", True),
        ("Invoke dbt with `dbt --warn-error --log-level debug run -s source:shop+`", True),
        ("Invoke dbt with `dbt retry`", True),
        ("Invoke dbt with `dbt run-operation build`", False),
        ("Invoke dbt with `dbt source freshness -s test`", False),
        ("Invoke dbt with `dbt compile -s run`", False),
        ("Create profile from connection dbt build", False),
    ],
)
def test_which_steps_build(name, builds):
    assert RunStep(4, name, status=10).builds is builds


def test_every_page_is_read_while_new_runs_arrive(server):
    for number in range(230):
        server.add_job(f"job {number}", ["dbt run"])
        server.add_run(1)
    cloud = DbtCloud(dbt_cloud_settings(server))
    assert len({job.id for job in cloud.jobs()}) == 230
    runs = cloud.finished_runs(*MARCH.times)
    first = next(runs)
    server.add_run(1)
    assert [run.id for run in (first, *runs)] == list(range(101, 332))
    assert first.finished_at == datetime(2026, 3, 10, 6, tzinfo=UTC)


def test_a_commits_run_is_found_with_its_fullest_manifest(server, tmp_path):
    steps = {
        "dbt build": {"manifest.json": {"from": "build"}},
        "dbt docs generate": {"manifest.json": {"from": "docs"}, "catalog.json": {"nodes": {}}},
    }
    wanted = server.add_run(1, steps, git_sha=SHA)
    server.add_run(1, git_sha=SHA, status=30)
    server.add_run(2, git_sha=SHA)
    server.add_run(1, git_sha="b" * 40, trigger={"git_sha": SHA})
    for _ in range(120):
        server.add_run(1, git_sha="c" * 40)
    cloud = DbtCloud(dbt_cloud_settings(server))
    run = find_ci_run(cloud, SHA, job_id=1)
    assert (run.id, run.finished) == (wanted, True)
    assert download_artifacts(cloud, run, tmp_path / "target")
    assert json.loads((tmp_path / "target" / "manifest.json").read_text()) == {"from": "docs"}
    assert (tmp_path / "target" / "catalog.json").exists()
    assert find_ci_run(cloud, "d" * 40) is None


def test_a_queued_run_is_unfinished_and_expired_artifacts_are_gone(server, tmp_path):
    cloud = DbtCloud(dbt_cloud_settings(server))
    server.add_run(1, {"dbt build": {}}, status=1, trigger={"git_sha": SHA})
    run = find_ci_run(cloud, SHA)
    assert not run.finished
    assert not download_artifacts(cloud, run, tmp_path)


@pytest.mark.parametrize("reply", [Reply("", 429, {"Retry-After": "0"}), Reply("", 502), DROP])
def test_passing_faults_are_retried(server, reply):
    server.add_job("nightly", ["dbt build"])
    server.fail(reply)
    assert len(list(DbtCloud(dbt_cloud_settings(server, retry_seconds=5)).jobs())) == 1


def test_the_cooldown_is_waited_out_without_asking_meanwhile(server, monkeypatch):
    naps = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and naps.append(seconds))
    server.fail(Reply("", 429))
    assert list(DbtCloud(dbt_cloud_settings(server, retry_seconds=360)).jobs()) == []
    assert naps == [300]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply("", 429), "another 300 seconds"),
        (Reply("", 401), "has expired"),
        (Reply("", 403), "Read-Only permission set"),
        (Reply("<html>Sign in</html>"), "not dbt Cloud's API"),
    ],
)
def test_lasting_faults_are_explained(server, reply, words):
    server.fail(reply, times=10_000)
    with pytest.raises(ServiceError, match=words):
        list(DbtCloud(dbt_cloud_settings(server, retry_seconds=0.1)).jobs())
