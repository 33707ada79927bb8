"""The Dagster instance that `run` keeps."""

from datetime import timedelta

import dagster as dg

from cost_pipeline.defs import once
from cost_pipeline.defs.instance import open_instance
from cost_pipeline.settings import Settings


@dg.asset
def anything(): ...


def materialize(home, tags):
    with open_instance(home) as instance:
        return dg.materialize([anything], instance=instance, tags=tags).run_id


def test_old_runs_of_ours_are_deleted_with_their_files_and_no_others(tmp_path, monkeypatch):
    ours, theirs = materialize(tmp_path, once._OURS), materialize(tmp_path, {})
    monkeypatch.setattr(once, "build_definitions", lambda *_: dg.Definitions())
    with once.open_pass(Settings(tmp_path), print) as graph:
        assert set(graph.instance.get_run_ids()) == {ours, theirs}

    monkeypatch.setattr(once, "_RUNS_KEPT", -timedelta(minutes=1))
    with once.open_pass(Settings(tmp_path), print):
        pass
    assert not list(tmp_path.rglob(f"{ours}.db*"))
    with dg.DagsterInstance.from_config(str(tmp_path / "dagster")) as plain:
        assert plain.get_run_ids() == [theirs]
        assert plain.get_latest_materialization_event(anything.key).run_id == theirs
