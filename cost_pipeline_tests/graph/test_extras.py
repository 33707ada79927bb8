"""A plain install: with the platforms' clients absent, each path to one names its extra."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PLAIN_INSTALL = """
import sys

import pytest
for name in ("google.auth", "google.cloud", "google.api_core", "databricks", "dagster_gcp",
             "dagster_databricks"):
    sys.modules[name] = None

from pathlib import Path
from types import SimpleNamespace as Stub

import cost_pipeline.definitions, cost_pipeline.mcp.server, cost_pipeline.demo.tour
import pytest
from cost_pipeline.defs.platform_resources import platform_resources
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.workflows.diff.connecting import connect
from cost_pipeline.workflows.pricing.estimators import build_estimator
from cost_pipeline.workflows.pull import pull
from cost_pipeline.platforms.history import Window
from datetime import date

nowhere = "http://127.0.0.1:9"
settings = Settings(
    Path("home"),
    bigquery=BigQuerySettings(projects=("sample-project",), endpoint=nowhere),
    databricks=DatabricksSettings(host=nowhere, warehouse_id="0123456789abcdef"),
)

def diff(adapter):
    workspace = Stub(profile=Stub(adapter=adapter, output={}), working_dir=Path())
    return connect(settings, workspace, Stub(data=None, dry_run=True, execution_project=None))

def pulled(platform, table):
    history = platform_resources(settings)[platform].history()
    pull(settings, history, table, Window(date(2026, 3, 1), date(2026, 3, 2)))

for path in (
    lambda: pulled("bigquery", "bigquery_jobs"),
    lambda: build_estimator(settings, "bigquery").dry_run("select 1"),
    lambda: diff("bigquery").estimator.dry_run("select 1"),
    lambda: diff("bigquery").workbench().__enter__(),
    lambda: pulled("databricks", "databricks_usage"),
    lambda: diff("databricks").workbench().__enter__(),
):
    try:
        path()
    except CostPipelineError as error:
        print(error.fix)
"""


def test_pulls_dry_runs_and_data_diffs_name_their_install_command(tmp_path):
    command = [sys.executable, "-c", PLAIN_INSTALL]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    named = [line.split("`")[1] for line in done.stdout.splitlines()]
    assert named == ["uv sync --extra bigquery"] * 4 + ["uv sync --extra databricks"] * 2, (
        done.stderr
    )
