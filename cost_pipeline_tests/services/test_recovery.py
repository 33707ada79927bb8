"""A source fails, is repaired, and recovers. It never goes quiet, and never stays stale."""

import gzip
import shutil
from dataclasses import replace

import pytest

from cost_pipeline.errors import CostPipelineError
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.workflows.pull import offered_tables, open_history, pull
from cost_pipeline_tests.services.conftest import MARCH, dbt_cloud_settings, stored
from cost_pipeline_tests.services.small_bill import EXPORT
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn

COMMITMENTS = "shop.region-us.INFORMATION_SCHEMA.CAPACITY_COMMITMENTS"


def failures(settings, *only):
    """Pull as a run does, and give each failed table's error."""
    failed = {}
    for platform, tables in offered_tables(settings).items():
        history = open_history(settings, platform)
        for table in (table for table in tables if table in (only or tables)):
            try:
                pull(settings, history, table, MARCH)
            except CostPipelineError as error:
                failed[table] = str(error)
    assert stale(settings) == set(failed)
    return failed


def stale(settings):
    sql = "select source_table from raw.source_status where error is not null"
    return {table for (table,) in stored(settings.home, sql)}


@pytest.fixture
def folder(exports, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("billing_export.jsonl", "commitments.jsonl"):
        shutil.copy(exports / "bigquery" / name, tmp_path / "in")
    return Settings(tmp_path / "home", bigquery=BigQuerySettings(exports=tmp_path / "in"))


DAMAGE = {
    "moved away": lambda file, content: file.unlink(),
    "emptied": lambda file, content: file.write_bytes(b""),
    "cut in a row": lambda file, content: file.write_bytes(content[: len(content) // 2 - 9]),
    "cut while packed": lambda file, content: file.write_bytes(gzip.compress(content)[:60]),
}


def test_a_lost_or_damaged_file_fails_its_own_table_until_it_is_back(folder):
    tables = ("bigquery_billing", "bigquery_commitments", "bigquery_jobs")
    file = folder.bigquery.exports / "billing_export.jsonl"
    content = file.read_bytes()
    assert failures(folder, *tables) == {}
    for name, damage in DAMAGE.items():
        damage(file, content)
        failed = failures(folder, *tables)
        assert list(failed) == ["bigquery_billing"], name
        assert "the Cloud Billing export" in failed["bigquery_billing"]
    file.write_bytes(content)
    assert failures(folder, *tables) == {}
    assert stored(folder.home, "select count(*) from raw.bigquery_billing") == [(11,)]


def test_a_folder_that_comes_back_clears_the_tables_that_it_never_held(folder):
    exports = folder.bigquery.exports
    exports.rename(exports.with_name("away"))
    assert failures(folder, "bigquery_jobs")
    exports.with_name("away").rename(exports)
    assert failures(folder, "bigquery_jobs") == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "table", "name"),
    [
        ("bigquery", "bigquery_billing", EXPORT),
        ("databricks", "databricks_usage", "system.billing"),
    ],
)
def test_a_warehouse_recovers_from_a_lost_grant(platforms, tmp_path, platform, table, name):
    settings, server = platforms.settings(tmp_path), getattr(platforms, platform)
    assert failures(settings, table) == {}
    server.deny(name)
    assert "GRANT" in failures(settings, table)[table]
    server.denied.clear()
    assert failures(settings, table) == {}


def test_dbt_cloud_recovers_from_a_revoked_token(tmp_path, monkeypatch):
    with DbtCloudStandIn() as cloud:
        cloud.add_job("nightly", ["dbt build"])
        settings = Settings(tmp_path, dbt_cloud=dbt_cloud_settings(cloud))
        cloud.token = "renewed"
        assert list(failures(settings, "dbt_cloud_jobs")) == ["dbt_cloud_jobs"]
        monkeypatch.setenv("DBT_CLOUD_API_TOKEN", "renewed")
        assert failures(settings, "dbt_cloud_jobs") == {}


@pytest.mark.slow
def test_a_source_that_is_taken_out_of_the_settings_is_no_longer_stale(platforms, tmp_path):
    settings = platforms.settings(tmp_path)
    platforms.bigquery.deny(EXPORT)
    assert failures(settings, "bigquery_billing")
    without = replace(settings, bigquery=replace(settings.bigquery, billing_export=None))
    assert failures(without, "bigquery_reservations") == {}


@pytest.mark.slow
def test_an_optional_table_is_skipped_only_until_it_has_been_pulled(platforms, tmp_path):
    settings, table = platforms.settings(tmp_path), "bigquery_commitments"
    platforms.bigquery.deny(COMMITMENTS)
    skipped = pull(settings, open_history(settings, "bigquery"), table, MARCH).skipped
    assert "bigquery.capacityCommitments.list" in skipped
    assert stale(settings) == set()
    platforms.bigquery.denied.clear()
    assert failures(settings, table) == {}
    platforms.bigquery.deny(COMMITMENTS)
    assert list(failures(settings, table)) == [table]
