"""With the state in a bucket, commands that read see the bucket's store and not the home's."""

import json
from datetime import timedelta

import pytest

from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import load_settings
from cost_pipeline.store.ledger.backup import restore
from cost_pipeline.store.ledger.bucket import Bucket
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.workflows.bucket_state import borrowed_state
from cost_pipeline.workflows.saved_state import last_saved
from cost_pipeline_tests.ledger.rows import bill, write

pytestmark = pytest.mark.slow

NOON = "2026-03-02 12:00"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cost-pipeline.yml").write_text(f"pipeline: {{state_url: {tmp_path}/bucket}}")
    return load_settings(tmp_path / "cost-pipeline.yml")


def billed(home):
    with Ledger(home, TABLES).connect() as connection:
        return connection.execute("select sum(cost) from raw.bigquery_billing").fetchall()[0][0]


def test_what_was_imported_is_read_and_backed_up_while_a_run_goes_on(settings, cli, tmp_path):
    assert cli("import", *write(tmp_path, bill=[bill(NOON, 7)])).returncode == 0
    with Bucket(settings.pipeline.state_url, timedelta(hours=1)).held():
        assert "$7.00" in cli("costs").stdout
        assert cli("report").returncode == cli("backup", "store.tgz").returncode == 0
    assert float(json.loads((settings.home / "report.json").read_text())["total"]) == 7
    restore(tmp_path / "restored", tmp_path / "store.tgz")
    assert billed(tmp_path / "restored") == 7
    assert "would not be used" in cli("restore", "store.tgz").stderr


def test_readers_follow_each_save_and_keep_two_copies(settings, tmp_path):
    assert last_saved(settings) == settings
    for hour in (1, 2, 3):
        with borrowed_state(settings, settings.pipeline.state_url) as state:
            rows = write(tmp_path, bill=[bill(f"2026-03-02 0{hour}:00", 1)])
            Ledger(state.settings.home, TABLES).load_files(rows)
        assert billed(copy := last_saved(settings).home) == hour
    assert len(list(copy.parent.iterdir())) == 2


def test_pruning_where_there_is_no_store_says_so(cli):
    assert "There is no store" in cli("prune", "--before", "2026-01-01").stderr
