"""`run` with its state in an S3 bucket, on a fresh disk each time."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import fsspec
import pytest
import yaml
from filelock import FileLock

from cost_pipeline.settings import Settings
from cost_pipeline.settings.reporting import AlertSettings
from cost_pipeline.store.ledger.bucket import Bucket
from cost_pipeline.workflows.bucket_state import borrowed_state
from cost_pipeline.workflows.insights.alerts import send_alerts
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.graph.storages import s3_storage
from cost_pipeline_tests.stand_ins.slack import SlackStandIn

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)
RUN = [sys.executable, "-m", "cost_pipeline", "run"]


@pytest.fixture(scope="module")
def s3():
    with s3_storage() as storage:
        yield storage


@pytest.fixture(scope="module")
def runs(bills, s3, tmp_path_factory):
    """First Databricks is unreachable; then it is back, with usage that has no price."""
    url, databricks = s3.new_url(), tmp_path_factory.mktemp("exports") / "databricks"
    bucket = fsspec.get_mapper(url, use_listings_cache=False, skip_instance_cache=True)
    settings = {
        "bigquery": {"exports": str(bills.folder / "bigquery")},
        "databricks": {"exports": str(databricks)},
        "pipeline": {"state_url": url, "first_pull_days": 5},
    }

    def on_a_fresh_disk(*command):
        disk = tmp_path_factory.mktemp("disk")
        (disk / "cost-pipeline.yml").write_text(yaml.safe_dump(settings))
        # Variables meant for the user's own dbt project must not steer ours.
        return run_cli(*command, cwd=disk, env={"DBT_PROFILE": "theirs", "DBT_DEFER": "true"})

    def report():
        return json.loads(bucket["report.json"])

    first = on_a_fresh_disk("run")
    first_report = report()
    shutil.copytree(bills.folder / "databricks", databricks)
    usage = gzip.decompress((databricks / "system.billing.usage.jsonl.gz").read_bytes())
    unpriced = json.loads(usage.splitlines()[0]) | {
        "record_id": "new",
        "sku_name": "BRAND_NEW_SKU",
        "billing_origin_product": "APPS",
        "usage_metadata": {"warehouse_id": None},
    }
    (databricks / "more.jsonl").write_text(json.dumps(unpriced))
    second = on_a_fresh_disk("run")
    with Bucket(url, HOUR).held():
        refused = on_a_fresh_disk("run")
    return SimpleNamespace(**locals())


def test_one_platform_failing_stops_no_other_and_the_report_says_so(runs, bills):
    assert runs.first.returncode == 3
    assert "These stages failed: Pull databricks" in runs.first.stderr
    assert str(runs.databricks) in runs.first.stderr
    assert "Traceback" not in runs.first.stderr
    assert Decimal(runs.first_report["total"]) == pytest.approx(bills.bigquery, abs=Decimal(2))
    assert any(source["problem"] for source in runs.first_report["sources"])


def test_the_next_run_resumes_from_the_bucket_and_catches_up(runs, bills):
    assert runs.second.returncode == 0, runs.second.stderr
    yesterday_or_today = (bills.first + timedelta(days) for days in (4, 5))
    assert any(f"Pull bigquery, {day} to" in runs.second.stderr for day in yesterday_or_today)
    gained = Decimal(runs.report()["total"]) - Decimal(runs.first_report["total"])
    assert gained == pytest.approx(bills.databricks, abs=Decimal("0.01"))
    assert json.loads(runs.bucket["usage.json"])["projects"]


def test_an_asset_check_names_the_sku_with_no_price(runs):
    warning = " ".join(runs.second.stderr.partition("Warning:")[2].split())
    assert "BRAND_NEW_SKU" in warning
    assert "Import the newest price list" in warning


def test_a_second_writer_is_refused(runs):
    assert runs.refused.returncode == 3
    assert "Another run is using the state" in runs.refused.stderr


def test_alerts_with_no_webhook_are_published_once(runs):
    files = [runs.bucket[name] for name in runs.bucket if name.startswith("alerts/")]
    keys = [key for line in b"".join(files).splitlines() for key in json.loads(line)["keys"]]
    assert len(keys) == len(set(keys)) > 0


def test_a_killed_run_soon_frees_the_bucket_and_its_alerts_are_not_repeated(
    runs, s3, tmp_path, monkeypatch
):
    pipeline = {"state_url": runs.url, "state_lease_minutes": 0.02}
    settings = {"pipeline": pipeline, "alerts": {"webhook_variable": "HOOK"}}
    (tmp_path / "cost-pipeline.yml").write_text(yaml.safe_dump(settings))
    with SlackStandIn() as slack:
        monkeypatch.setenv("HOOK", slack.webhook("costs"))
        with monkeypatch.context() as patch, subprocess.Popen(RUN, cwd=tmp_path) as run:
            patch.setattr(s3, "before_snapshot", lambda: os.kill(run.pid, signal.SIGKILL))
        assert run.returncode == -signal.SIGKILL
        assert (sent := len(slack.messages["costs"]))

        time.sleep(60 * pipeline["state_lease_minutes"])
        home = tmp_path / ".cost-pipeline"
        assert list(home.glob("run-*"))
        following = Settings(home, alerts=AlertSettings(webhook_variable="HOOK"))
        with borrowed_state(following, runs.url) as state:
            send_alerts(state.settings)
        assert not list(home.iterdir())
        assert len(slack.messages["costs"]) == sent


def test_a_command_that_changes_the_store_changes_the_buckets(runs, bills):
    snapshots = {name for name in runs.bucket if name.startswith("snapshots/")}
    pruned = runs.on_a_fresh_disk("prune", "--before", bills.first - timedelta(days=30))
    assert pruned.returncode == 0, pruned.stderr
    assert len(snapshots - set(runs.bucket)) == 1


def test_a_terminated_run_stops_saves_its_pull_and_frees_the_bucket(bills, tmp_path):
    url, snapshot = str(tmp_path / "bucket"), tmp_path / "state.tgz"
    settings = {
        "bigquery": {"exports": str(bills.folder / "bigquery")},
        "pipeline": {"state_url": url, "first_pull_days": 1},
    }
    (tmp_path / "cost-pipeline.yml").write_text(yaml.safe_dump(settings))
    as_a_background_job = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *RUN]
    with subprocess.Popen(
        as_a_background_job, cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as run:
        assert "Fetch the state" in run.stderr.readline()
        assert "Pull bigquery" in run.stderr.readline()
        time.sleep(1)
        run.terminate()
        said = run.stderr.read()
    # Python may end an interrupted program by the signal itself, which a shell also shows as 130.
    assert run.returncode in (130, -signal.SIGINT), said
    assert "Build the ledger" not in said
    with (bucket := Bucket(url, HOUR)).held():
        assert bucket.fetch(snapshot)


def test_a_second_run_in_one_home_is_refused(cli, tmp_path):
    (tmp_path / "cost-pipeline.yml").write_text("bigquery: {exports: exports}")
    with FileLock(tmp_path / ".cost-pipeline/run.lock"):
        assert "Another run is using" in cli("run").stderr


def test_with_nothing_configured_it_says_what_to_do(cli):
    done = cli("run")
    assert (done.returncode, "cost-pipeline init" in done.stderr) == (3, True)
