"""The read-only live suite. Name a settings file in COST_PIPELINE_LIVE_CONFIG to run it."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cost_pipeline.settings import load_settings
from cost_pipeline.warehouses.history import Window
from cost_pipeline_tests.services import live_checks
from cost_pipeline_tests.services.conftest import MARCH, dbt_cloud_settings
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn, run_results

CONFIG = os.environ.get("COST_PIPELINE_LIVE_CONFIG")
PLATFORMS = ("bigquery", "databricks", "dbt_cloud")


@pytest.mark.skipif(not CONFIG, reason="set COST_PIPELINE_LIVE_CONFIG")
@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_live_service(platform, tmp_path, monkeypatch):
    monkeypatch.undo()  # the stand-ins' tokens
    monkeypatch.delenv("NO_GCE_CHECK")
    for name in [name for name in os.environ if name.startswith("COST_PIPELINE_LIVE_")]:
        monkeypatch.setenv(name.removeprefix("COST_PIPELINE_LIVE_"), os.environ[name])
    settings = replace(load_settings(Path(CONFIG)), home=tmp_path)
    if getattr(settings, platform) is None:
        pytest.skip(f"the settings have no `{platform}` section")
    today = datetime.now(UTC).date()
    getattr(live_checks, platform)(settings, Window(today - timedelta(1), today + timedelta(1)))


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_stand_in_passes_the_same_checks(platform, platforms, tmp_path):
    with DbtCloudStandIn() as cloud:
        results = {"run_results.json": run_results("first", {"model.shop.a": "success"})}
        cloud.add_run(cloud.add_job("nightly", ["dbt build"]), {"dbt build": results})
        settings = replace(platforms.settings(tmp_path), dbt_cloud=dbt_cloud_settings(cloud))
        getattr(live_checks, platform)(settings, MARCH)
