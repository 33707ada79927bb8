import json
import subprocess
from dataclasses import replace
from datetime import date

import pytest

from cost_pipeline.checkout.dbt import DbtOptions
from cost_pipeline.platforms import probes
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.settings.reporting import AlertSettings, Route
from cost_pipeline.settings.repositories import RepositorySettings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.workflows.doctor import diagnose
from cost_pipeline_tests.services.conftest import dbt_cloud_settings
from cost_pipeline_tests.services.small_bill import EXPORT
from cost_pipeline_tests.stand_ins.dbt_cloud import DbtCloudStandIn
from cost_pipeline_tests.stand_ins.slack import SlackStandIn

pytestmark = pytest.mark.slow

ACCOUNT = "serviceAccount:costs@p.iam.gserviceaccount.com"


@pytest.fixture
def settings(platforms, tmp_path):
    return platforms.settings(tmp_path / "home")


def found(settings, status):
    everything = diagnose(settings, settings.home.parent, DbtOptions())
    return {item.subject: item for item in everything if item.status == status}


def test_a_healthy_set_up_passes_and_nothing_is_stored(settings):
    with DbtCloudStandIn() as cloud:
        cloud.add_job("nightly", ["dbt build"])
        settings = replace(settings, dbt_cloud=dbt_cloud_settings(cloud))
        everything = list(diagnose(settings, settings.home.parent, DbtOptions()))
    assert {item.status for item in everything} == {"ok"}
    subjects = {item.subject for item in everything}
    assert {
        "dbt Cloud",
        "system.access.column_lineage",
        "INFORMATION_SCHEMA.JOBS in shop/US",
    } < subjects
    assert not settings.home.exists()


def test_each_missing_grant_is_spelled_out_for_whoever_signed_in(settings, platforms):
    platforms.bigquery.deny("shop.region-us.INFORMATION_SCHEMA.JOBS")
    platforms.bigquery.deny(EXPORT)
    platforms.databricks.deny("system.query")
    jobs, bill, history = (item.fix for item in found(settings, "failed").values())
    assert jobs.endswith(f"shop --role=roles/bigquery.resourceViewer --member={ACCOUNT}")
    assert bill.endswith(f'GRANT `roles/bigquery.dataViewer` ON TABLE `{EXPORT}` TO "{ACCOUNT}"')
    assert "GRANT USE SCHEMA ON SCHEMA system.query TO `costs@example.com`;" in history


def test_a_platform_that_cannot_sign_in_fails_once(settings, platforms, monkeypatch):
    platforms.bigquery.projects_without_jobs.add("shop")
    monkeypatch.setenv("DBX_TOKEN", "expired")
    failed = found(settings, "failed")
    assert list(failed) == ["BigQuery", "Databricks"]
    assert "--role=roles/bigquery.jobUser" in failed["BigQuery"].fix


def test_gaps_that_raise_no_error_are_warnings(settings, monkeypatch):
    monkeypatch.setattr(probes, "recent", lambda: Window(date(2026, 3, 9), date(2026, 3, 13)))
    settings = replace(settings, bigquery=replace(settings.bigquery, projects=("shop-eu",)))
    warnings = found(settings, "warning")
    assert "billed in shop/US" in warnings["The bill"].message
    assert "4 of 24 recent statements are redacted" in warnings["Query text"].message


def test_a_project_on_slots_is_missed_though_it_costs_nothing(settings, platforms, monkeypatch):
    monkeypatch.setattr(probes, "recent", lambda: Window(date(2026, 3, 9), date(2026, 3, 13)))
    platforms.bigquery.add_table(
        "shop.billing.slots",
        f"""select * replace (
            {{'id': '', 'description': 'Analysis Slots Attribution'}} as sku, 0e0 as cost,
            {{'location': 'europe', 'region': ''}} as location
        ) from "{EXPORT}" """,
    )
    bigquery = BigQuerySettings(
        **vars(settings.bigquery)
        | {"billing_export": "shop.billing.slots", "projects": ("shop-eu",), "regions": ("US",)}
        | {"reservation_projects": (), "table_storage": False}
    )
    warnings = found(replace(settings, bigquery=bigquery, databricks=None), "warning")
    assert "billed in shop/EU," in warnings["The bill"].message


def test_the_store_a_folder_and_a_repository_are_tried(tmp_path):
    ledger = Ledger(tmp_path / "home", TABLES)
    ledger.home.mkdir()
    ledger.database.path.write_text("not a database")
    (tmp_path / "exports").mkdir()
    subprocess.run(["git", "init", "-qb", "main", tmp_path / "good"], check=True)
    subprocess.run(
        ["git", "-C", tmp_path / "good", "commit", "-qm", "x", "--allow-empty"], check=True
    )
    settings = Settings(
        ledger.home,
        bigquery=BigQuerySettings(exports=tmp_path / "exports"),
        repositories=tuple(RepositorySettings(n, "local", tmp_path / n) for n in ("good", "gone")),
    )
    assert list(found(settings, "failed")) == ["Store", "`bigquery.exports`", "gone"]


def test_every_webhook_is_tried_and_nothing_is_posted(tmp_path, monkeypatch):
    with SlackStandIn() as slack:
        monkeypatch.setenv("HOOK", slack.webhook("all"))
        monkeypatch.setenv("REVOKED", slack.webhook("finance") + "-old")
        alerts = AlertSettings(webhook_variable="HOOK", routes=(Route("finance", "REVOKED"),))
        failed = found(Settings(tmp_path / "home", alerts=alerts), "failed")
    assert list(failed) == ["Slack: REVOKED"]
    assert failed["Slack: REVOKED"].message == "Slack answered 404 `no_service`."
    assert (len(slack.requests), slack.messages) == (2, {})


def test_the_command_tries_the_users_dbt(cli, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("{name: shop, profile: shop}")
    outputs = {"dev": {"type": "duckdb", "path": ":memory:"}}
    (tmp_path / "profiles.yml").write_text(
        json.dumps({"shop": {"target": "dev", "outputs": outputs}})
    )
    passed = cli("doctor")
    assert passed.returncode == 0, passed.stdout
    assert "reads the project and reaches its warehouse" in passed.stdout

    failed = cli("doctor", "--target", "prod", "--format", "json")
    reply = json.loads(failed.stdout)
    assert (failed.returncode, reply["ok"]) == (1, False)
    assert "does not have a target named 'prod'" in reply["checks"][-1]["message"]
