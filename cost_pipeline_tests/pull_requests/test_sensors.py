"""The sensors and assets in Dagster: run keys, retries, lost runs and partitions."""

import dagster as dg
import pytest

from cost_pipeline.defs import merges, pull_requests
from cost_pipeline.defs.attempts import fail_lost_tries
from cost_pipeline.defs.failures import at_work
from cost_pipeline.defs.instance import open_instance
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope
from cost_pipeline_tests.pull_requests.shop import (
    HARMLESS,
    NO_COUPON,
    SHOP,
    git,
    imitate_dbt,
    write,
)
from cost_pipeline_tests.stand_ins.server import Reply

pytestmark = pytest.mark.slow


class Graph:
    def __init__(self, settings, instance):
        self.instance, self.state = instance, State(settings.home)
        self.definitions = dg.Definitions.merge(
            merges.definitions(settings), pull_requests.definitions(settings)
        )
        self.merges, self.pulls = self.definitions.sensors

    def tick(self, sensor):
        with dg.build_sensor_context(
            self.instance, instance_ref=self.instance.get_ref(), definitions=self.definitions
        ) as context:
            tick = sensor.evaluate_tick(context)
        for change in tick.dynamic_partitions_requests:
            name, keys = change.partitions_def_name, change.partition_keys
            if isinstance(change, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions(name, keys)
            else:
                for key in keys:
                    self.instance.delete_dynamic_partition(name, key)
        self.skipped = tick.skip_message
        return tick.run_requests

    def drain(self, sensor):
        results = []
        while requests := self.tick(sensor):
            job = self.definitions.resolve_job_def(sensor.job_name)
            results += [
                job.execute_in_process(
                    instance=self.instance,
                    partition_key=request.partition_key,
                    tags=request.tags,
                    raise_on_error=False,
                ).success
                for request in requests
            ]
        return results


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with open_instance(tmp_path_factory.mktemp("dagster")) as instance:
        yield instance


def test_retries_are_bounded_and_the_last_says_why(forge, team, pipeline, instance):
    pipeline.configure(retry_seconds=0)
    graph = Graph(pipeline.settings, instance)
    pull = team.open("feature", NO_COUPON)
    forge.fail(Reply("", 403), times=99, on="/zip")
    assert graph.drain(graph.pulls) == [False, False, False, True]
    assert team.status(pull)[0] == "error"

    forge.reset()
    forge.fail(Reply("", 403), times=99, on="POST .*/statuses")
    team.push(pull, HARMLESS)
    assert graph.drain(graph.pulls) == [False] * 4
    assert graph.skipped.startswith("acme/analytics#1 failed 4 of 4 tries, last in run ")
    assert len(forge.comments) == 1

    assert "acme/analytics#1" in instance.get_dynamic_partitions("pull_requests")
    pull.state = "closed"
    graph.tick(graph.pulls)
    assert "acme/analytics#1" not in instance.get_dynamic_partitions("pull_requests")
    assert pipeline.state.checks() == []


def test_a_run_is_asked_for_once_unless_its_process_is_lost(team, pipeline, instance):
    commit = team.merge(team.open("feature", HARMLESS, ci=False))
    graph = Graph(pipeline.settings, instance)
    [request] = graph.tick(graph.merges)
    assert [again.run_key for again in graph.tick(graph.merges)] == [request.run_key]

    job = graph.definitions.resolve_job_def(graph.merges.job_name)
    lost = instance.create_run_for_job(job, tags=request.tags, status=dg.DagsterRunStatus.STARTED)
    assert graph.tick(graph.merges) == []
    pipeline.configure(silence_seconds=0, retry_seconds=0)
    graph = Graph(pipeline.settings, instance)
    with at_work(pipeline.settings.home, lost.run_id):
        assert graph.tick(graph.merges) == []
    assert graph.drain(graph.merges) == [True]
    assert instance.get_run_by_id(lost.run_id).is_failure
    assert pipeline.state.merges()[-1].commit == commit

    hung = instance.create_run_for_job(job, tags=request.tags, status=dg.DagsterRunStatus.STARTED)
    pipeline.configure(run_timeout_minutes=0)
    with at_work(pipeline.settings.home, hung.run_id):
        fail_lost_tries(instance, pipeline.followed)
    assert instance.get_run_by_id(hung.run_id).is_failure


def test_an_idle_tick_takes_a_handful_of_requests(forge, team, pipeline, instance):
    pull = team.open("feature", NO_COUPON)
    forge.label(pull, "cost-ack:stg_orders")
    graph = Graph(pipeline.settings, instance)
    assert graph.drain(graph.pulls) == [True]
    forge.requests.clear()
    assert graph.tick(graph.pulls) == []
    calls = [request for request in forge.requests if not request.path.startswith("/git/")]
    assert ["If-None-Match" in request.headers for request in calls].count(False) <= 1
    assert len(calls) == 2


def test_in_a_local_repository_branches_are_pull_requests(tmp_path, instance, monkeypatch):
    def compile_(self, clone, project, commit, catalog):
        files = {name: clone.show(commit, name).decode() for name in clone.files(commit)}
        write(tmp_path / "target", imitate_dbt(files))
        return ProjectScope(clone, ".").load(tmp_path / "target", commit)

    def commit(branch, files):
        git(work, "checkout", "-qB", branch, *(["main"] if branch != "main" else []))
        write(work, files)
        git(work, "add", ".")
        git(work, "commit", "-qm", f"Work on {branch}")

    monkeypatch.setattr(Followed, "compile", compile_)
    monkeypatch.setattr(Ledger, "register_project", lambda *_: None)
    (work := tmp_path / "work").mkdir()
    git(work, "init", "-q")
    for branch, files in (("main", SHOP), ("breaks", NO_COUPON), ("fine", HARMLESS)):
        commit(branch, files)
    repository = RepositorySettings("shop", "local", work, compile_branches=True)
    graph = Graph(Settings(home=tmp_path / "home", repositories=(repository,)), instance)
    state = State(tmp_path / "home")
    assert graph.drain(graph.merges) + graph.drain(graph.pulls) == [True] * 3
    assert [(c.title, c.outcome) for c in state.checks()] == [
        ("Work on breaks", "blocked"),
        ("Work on fine", "safe"),
    ]
    assert "Blocked" in (state.home / "repositories/shop/comments/1/1.md").read_text()

    git(work, "checkout", "-q", "main")
    git(work, "merge", "-q", "--no-ff", "--no-edit", "fine")
    assert graph.drain(graph.merges) + graph.drain(graph.pulls) == [True]
    assert list(state.merges()[-1].changed) == ["model.shop.dim_stores"]
    assert [check.title for check in state.checks()] == ["Work on breaks"]
