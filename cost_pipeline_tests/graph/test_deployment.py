"""Beside another code location, with PostgreSQL storage, the real daemon and its run queue."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal

import dagster as dg
import httpx
import pytest
import yaml

from cost_pipeline.defs.instance import CONFIGURATION
from cost_pipeline_tests.stand_ins.postgres import INITDB, free_port, postgres_server

pytestmark = pytest.mark.slow

THEIR_LOCATION = """
import dagster as dg

@dg.asset(key=["ledger", "fct_costs"])
def theirs(): ...
"""
LAUNCH = """
mutation($parameters: ExecutionParams!) { launchRun(executionParams: $parameters) { __typename } }
"""


def eventually(probe, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return found


@pytest.fixture
def postgres():
    if not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with postgres_server("dagster") as port:
        yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"


@pytest.fixture
def deployment(postgres, bills, tmp_path):
    files = {
        "dagster.yaml": CONFIGURATION | {"storage": {"postgres": {"postgres_url": postgres}}},
        "workspace.yaml": {
            "load_from": [
                {"python_file": "theirs.py"},
                {"python_module": "cost_pipeline.definitions"},
            ]
        },
        "cost-pipeline.yml": {
            "databricks": {"exports": str(bills.folder / "databricks")},
            "pipeline": {"key_prefix": "cost", "pull_cron": "0 0 29 2 *"},
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    (tmp_path / "theirs.py").write_text(THEIR_LOCATION)
    port = free_port()

    def ask(query, **variables):
        try:
            reply = httpx.post(
                f"http://127.0.0.1:{port}/graphql",
                json={"query": query, "variables": variables},
                timeout=120,
            )
        except httpx.ConnectError:
            return None
        return reply.json()["data"]

    with (
        dg.DagsterInstance.from_config(str(tmp_path)) as instance,
        subprocess.Popen(
            [sys.executable, "-m", "dagster", "dev", "--port", str(port)],
            cwd=tmp_path,
            env=os.environ | {"DAGSTER_HOME": str(tmp_path)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as server,
    ):
        yield instance, ask
        server.send_signal(signal.SIGINT)


def test_a_pull_goes_through_the_queue_and_brings_the_ledger_and_the_report(
    deployment, bills, tmp_path
):
    instance, ask = deployment
    nodes = eventually(lambda: ask("{ assetNodes { assetKey { path } } }"))["assetNodes"]
    keys = {"/".join(node["assetKey"]["path"]) for node in nodes}
    assert {"ledger/fct_costs", "cost/ledger/fct_costs"} <= keys
    eventually(
        lambda: any(
            state.instigator_name == "cost_new_data_sensor" and state.instigator_data.cursor
            for state in instance.all_instigator_state()
        )
    )

    days = {"start": bills.first, "end": datetime.now(UTC).date()}
    tags = [{"key": f"dagster/asset_partition_range_{k}", "value": str(v)} for k, v in days.items()]
    selector = {
        "repositoryLocationName": "cost_pipeline.definitions",
        "repositoryName": "__repository__",
        "jobName": "cost_pull_databricks",
    }
    launched = ask(LAUNCH, parameters={"selector": selector, "executionMetadata": {"tags": tags}})
    assert launched["launchRun"]["__typename"] == "LaunchRunSuccess"

    def all_done():
        runs = instance.get_runs()
        assert not any(run.is_failure for run in runs)
        return len(runs) > 1 and all(run.is_success for run in runs) and runs

    for run in eventually(all_done):
        assert instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_ENQUEUED)
    report = json.loads((tmp_path / ".cost-pipeline/report.json").read_text())
    assert Decimal(report["total"]) == pytest.approx(bills.databricks, abs=Decimal("0.01"))
    assert not instance.get_latest_materialization_event(dg.AssetKey(["ledger", "fct_costs"]))
