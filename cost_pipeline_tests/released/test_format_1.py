"""What the first release stored opens whole. It wrote `format-1/` from synthetic data.

Never write those files again: add a folder for each later format.
"""

import gzip
import json
import shutil
import tarfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from cost_pipeline.manifest.load import load_project
from cost_pipeline.settings import Settings
from cost_pipeline.settings.pipeline import PipelineSettings
from cost_pipeline.store.ledger.backup import restore
from cost_pipeline.store.state.alert_log import sent_keys, snoozes
from cost_pipeline.store.state.baseline_files import decode_baseline
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.bucket_state import borrowed_state
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.check_artifacts import check_artifacts
from cost_pipeline.workflows.pricing.usage import load_usage
from cost_pipeline.workflows.pull_requests.acknowledgements import Memory

FILES = Path(__file__).with_name("format-1")
[BACKUP] = FILES.glob("bucket/snapshots/*.tgz")
BASELINE = (FILES / "baseline.json.gz").read_bytes()


def unpacked(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def home(tmp_path):
    """The release's own files, which no `restore` of today has touched."""
    return unpacked(BACKUP, tmp_path / ".cost-pipeline")


def by_day(costs):
    return {row["key"]: round(Decimal(row["cost"]), 4) for row in json.loads(costs)["rows"]}


def test_a_home_prices_a_check_gives_the_same_costs_and_answers_every_question(home, cli):
    assert load_usage(Settings(home=home)).days == 5
    done = cli("costs", "--by", "day", "--format", "json")
    assert by_day(done.stdout) == by_day((FILES / "costs-by-day.json").read_text()), done.stdout
    for command in ("why", "savings", "report"):
        done = cli(command)
        assert done.returncode == 0, done.stderr


def test_the_state_keeps_its_baselines_checks_items_and_alerts(home):
    state, baseline = State(home), decode_baseline(BASELINE, "baseline")
    first, second = state.merges()
    assert (second.title, second.changed) == (
        "Double the amounts",
        {"model.shop.history": "modified"},
    )
    assert state.baseline("shop", second.commit) == baseline.project
    assert "* 2" not in state.baseline("shop", first.commit).nodes["model.shop.history"].raw_code
    assert [item.kind for item in state.open_items()] == ["full_refresh"]
    assert baseline.items == tuple(state.open_items())
    [check] = state.checks()
    assert state.report(check).findings[0].columns == ("customer_id",)
    assert sent_keys(state) == {"slack": {"step:model.shop.orders"}}
    assert snoozes(state, date(2027, 1, 1)) == {"model.shop.orders": date(2099, 1, 1)}


def test_a_comments_memory_of_acknowledgements_is_still_read(tmp_path):
    content = gzip.decompress((FILES / "state.duckdb.gz").read_bytes())
    (tmp_path / "state.duckdb").write_bytes(content)
    [check] = State(tmp_path).checks()
    assert len(Memory.decode(check.memory).shown.fingerprints) == 1


def test_a_manifest_shows_no_change_against_its_own_old_baseline(home, tmp_path):
    project, baseline = (
        unpacked(FILES / "project.tar.gz", tmp_path / "shop"),
        decode_baseline(BASELINE, "baseline"),
    )
    shutil.rmtree(home / "marts")  # The test above rebuilds them, which takes seconds.
    settings = Settings(home=home)
    for report in (
        check_artifacts(settings, baseline.merge.commit, project / "target"),
        check_projects(settings, baseline.project, load_project(project / "target", project)),
    ):
        assert (report.verdict, list(report.changes), list(report.findings)) == ("safe", [], [])


def test_a_backup_restores(tmp_path):
    restore(tmp_path / "home", BACKUP)
    assert len(State(tmp_path / "home").merges()) == 2


def test_a_buckets_state_is_borrowed_and_saved_again(tmp_path):
    url = str(shutil.copytree(FILES / "bucket", tmp_path / "bucket"))
    for disk in ("first", "second"):
        settings = Settings(home=tmp_path / disk, pipeline=PipelineSettings(state_url=url))
        with borrowed_state(settings, url) as borrowed:
            assert len(State(borrowed.settings.home).merges()) == 2


def test_a_usage_file_is_read():
    usage = load_usage(Settings(), FILES / "usage.json")
    assert (usage.days, usage.projects["shop"]["model.shop.orders"].builds) == (5, 4)


def test_a_reports_json_is_drawn_again(tmp_path, cli):
    (tmp_path / "old.json").write_bytes(gzip.decompress((FILES / "report.json.gz").read_bytes()))
    done = cli("report", "--from-json", "old.json", "--out", "old.html")
    assert done.returncode == 0, done.stderr
    assert "$64.13" in (tmp_path / "old.html").read_text()
