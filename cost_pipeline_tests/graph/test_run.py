"""`run` with its state in a bucket, on a fresh disk each time."""

import gzip
import json
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
import yaml
from filelock import FileLock

from cost_pipeline.store.bucket import Bucket
from cost_pipeline_tests.conftest import run_cli


@pytest.fixture(scope="module")
def runs(bills, tmp_path_factory):
    """First Databricks is unreachable; then it is back, with usage that has no price."""
    shared = tmp_path_factory.mktemp("shared")
    bucket, databricks = shared / "bucket", shared / "databricks"
    settings = {
        "bigquery": {"exports": str(bills.folder / "bigquery")},
        "databricks": {"exports": str(databricks)},
        "pipeline": {"state_url": bucket.as_uri(), "first_pull_days": 5},
    }

    def on_a_fresh_disk():
        disk = tmp_path_factory.mktemp("disk")
        (disk / "cost-pipeline.yml").write_text(yaml.safe_dump(settings))
        # Variables meant for the user's own dbt project must not steer ours.
        return run_cli("run", cwd=disk, env={"DBT_PROFILE": "theirs", "DBT_DEFER": "true"})

    def report():
        return json.loads((bucket / "report.json").read_text())

    first = on_a_fresh_disk()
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
    second = on_a_fresh_disk()
    with Bucket(bucket.as_uri()).lease(timedelta(hours=1)):
        refused = on_a_fresh_disk()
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
    assert json.loads((runs.bucket / "usage.json").read_text())["projects"]


def test_an_asset_check_names_the_sku_with_no_price(runs):
    assert "Warning: No price is known for BRAND_NEW_SKU" in runs.second.stderr


def test_a_second_writer_is_refused(runs):
    assert runs.refused.returncode == 3
    assert "Another run is using the state" in runs.refused.stderr


def test_a_terminated_run_stops_saves_its_pull_and_frees_the_bucket(bills, tmp_path):
    url, snapshot = str(tmp_path / "bucket"), tmp_path / "state.tgz"
    settings = {
        "bigquery": {"exports": str(bills.folder / "bigquery")},
        "pipeline": {"state_url": url, "first_pull_days": 1},
    }
    (tmp_path / "cost-pipeline.yml").write_text(yaml.safe_dump(settings))
    command = [sys.executable, "-m", "cost_pipeline", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        assert "Pull bigquery" in run.stderr.readline()
        time.sleep(1)
        run.terminate()
        said = run.stderr.read()
    assert run.returncode == 130, said
    assert "Build the ledger" not in said
    with (bucket := Bucket(url)).lease(timedelta(hours=1)):
        assert bucket.fetch(snapshot)


def test_a_second_run_in_one_home_is_refused(cli, tmp_path):
    (tmp_path / "cost-pipeline.yml").write_text("bigquery: {exports: exports}")
    with FileLock(tmp_path / ".cost-pipeline/run.lock"):
        assert "Another run is using" in cli("run").stderr


def test_with_nothing_configured_it_says_what_to_do(cli):
    done = cli("run")
    assert (done.returncode, "cost-pipeline init" in done.stderr) == (3, True)
