"""Loading a manifest on another core changes no answer."""

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.manifest import load
from cost_pipeline.manifest.load import load_project, loading_in_background
from cost_pipeline_tests.check.projects import write_project

BASE = {"stg": "select id, amount, day from {{ source('raw', 'orders') }}"}


def test_a_project_or_its_error_comes_back_whole_from_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "_WORTH_A_PROCESS_BYTES", 0)
    monkeypatch.setattr(load, "usable_cores", lambda: 2)
    folder = write_project(tmp_path, BASE)
    file = folder / "target/manifest.json"
    with loading_in_background(file, folder) as loaded:
        assert loaded() == load_project(file, folder)
    file.write_text("{")
    with loading_in_background(file, folder) as loaded, pytest.raises(InputError, match="not JSON"):
        loaded()
