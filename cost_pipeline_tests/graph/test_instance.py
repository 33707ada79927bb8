"""The Dagster instance that `run` keeps."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from cost_pipeline.defs import merges, once
from cost_pipeline.defs.instance import open_instance
from cost_pipeline.defs.run import run_due
from cost_pipeline.demo.repository import SampleRepository
from cost_pipeline.settings import Settings
from cost_pipeline.settings.pipeline import PipelineSettings
from cost_pipeline.settings.repositories import RepositorySettings


@dg.asset
def anything(): ...


def materialize(home, tags):
    with open_instance(home) as instance:
        return dg.materialize([anything], instance=instance, tags=tags).run_id


def test_old_runs_of_ours_are_deleted_with_their_files_and_no_others(tmp_path, monkeypatch):
    ours, theirs = materialize(tmp_path, once._OURS), materialize(tmp_path, {})
    monkeypatch.setattr(once, "without_ledger", lambda *_: dg.Definitions())
    with once.open_pass(Settings(tmp_path), print) as graph:
        assert set(graph.instance.get_run_ids()) == {ours, theirs}

    monkeypatch.setattr(once, "_RUNS_KEPT", -timedelta(minutes=1))
    with once.open_pass(Settings(tmp_path), print):
        pass
    assert not list(tmp_path.rglob(f"{ours}.db*"))
    with dg.DagsterInstance.from_config(str(tmp_path / "dagster")) as plain:
        assert plain.get_run_ids() == [theirs]
        assert plain.get_latest_materialization_event(anything.key).run_id == theirs


def test_a_sensors_tries_are_counted_across_throwaway_disks(tmp_path, monkeypatch):
    SampleRepository(root := tmp_path / "shop").create("", datetime.now(UTC))
    broken = RepositorySettings(
        "shop", forge="local", path=root, baselines="compile", dbt="false", retry_seconds=3600
    )
    monkeypatch.setattr(once, "without_ledger", lambda settings, _: merges.definitions(settings))
    monkeypatch.setattr(once.Pass, "everything", lambda graph, since: graph.merges())

    def failures(disk):
        pipeline = PipelineSettings(state_url=str(tmp_path / "bucket"))
        settings = Settings(tmp_path / disk, repositories=(broken,), pipeline=pipeline)
        return [each.title[:18] for each in run_due(settings, None, print) if each.errors]

    assert failures("first") == ["Store the baseline"]
    assert failures("second") == []  # It waits to retry.
