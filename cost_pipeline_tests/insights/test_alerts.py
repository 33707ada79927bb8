import json
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.insights.alerts import Alert
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.render.insights.alerts import slack_message
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.settings.reporting import AlertSettings, Budget, Route
from cost_pipeline.slack import post_message
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.workflows.insights.alerts import send_alerts, snooze
from cost_pipeline_tests.insights.shop import NOW, PERSON
from cost_pipeline_tests.stand_ins.server import Reply
from cost_pipeline_tests.stand_ins.slack import SlackStandIn

pytestmark = pytest.mark.slow


@pytest.fixture
def slack(monkeypatch):
    with SlackStandIn() as server:
        monkeypatch.setenv("HOOK_ALL", server.webhook("everyone"))
        monkeypatch.setenv("HOOK_FINANCE", server.webhook("finance"))
        yield server


def alerting(settings, **alerts):
    return replace(settings, alerts=AlertSettings(**alerts))


def kinds(settings, now=NOW):
    return [alert.kind for alert in send_alerts(settings, now=now).sent]


def test_each_alert_goes_once_to_the_default_file(settings):
    assert kinds(settings) == ["step", "digest"]
    assert kinds(settings, NOW + timedelta(1)) == []
    assert kinds(settings, NOW + timedelta(7)) == ["digest"]
    written = (settings.home / "alerts.jsonl").read_text()
    assert [json.loads(line)["kind"] for line in written.splitlines()] == [
        "step",
        "digest",
        "digest",
    ]
    assert PERSON not in written


def test_a_backfill_is_silent(settings):
    settings = alerting(settings, budgets=(Budget("all", Decimal(1)),))
    assert kinds(settings, NOW + timedelta(40)) == []


def test_a_step_under_the_floor_is_silent(settings):
    assert kinds(alerting(settings, floor=Decimal(200), digest=False)) == []


def test_alerts_reach_their_owner_and_stay_text(settings, slack):
    routes = (Route("Finance", "HOOK_FINANCE"),)
    send_alerts(alerting(settings, webhook_variable="HOOK_ALL", routes=routes), now=NOW)
    [step], [digest] = slack.messages["finance"], slack.messages["everyone"]
    assert "on orders since 2026-04-09, after #12" in step["text"]
    assert "&lt;!channel&gt;" in step["text"]
    assert digest["text"].startswith("Weekly spend")
    assert "<" not in json.dumps(slack.messages)


def test_a_failed_webhook_stops_no_other_and_is_tried_again(settings, slack, caplog):
    caplog.set_level("DEBUG")
    routes = (Route("finance", "HOOK_FINANCE"),)
    settings = alerting(settings, webhook_variable="HOOK_ALL", routes=routes)
    slack.fail(Reply("channel_is_archived", 410), on="finance")
    with pytest.raises(ServiceError, match=r"HOOK_FINANCE.*410 `channel_is_archived`") as failure:
        send_alerts(settings, now=NOW)
    assert "s3cret" not in f"{failure.value}{caplog.text}"
    assert (list(slack.messages), len(slack.requests)) == (["everyone"], 2)

    slack.fail(Reply("rate_limited", 429, {"Retry-After": "0"}), times=2)
    assert kinds(settings) == ["step"]


def test_a_file_that_cannot_be_written_stops_no_other_destination(settings, slack, tmp_path):
    routes = (Route("finance", file=tmp_path),)
    with pytest.raises(ServiceError, match="Cannot write"):
        send_alerts(alerting(settings, webhook_variable="HOOK_ALL", routes=routes), now=NOW)
    assert list(slack.messages) == ["everyone"]


def test_an_unset_webhook_variable_is_named(settings):
    with pytest.raises(ServiceError, match="NO_SUCH_HOOK: It is not set"):
        send_alerts(alerting(settings, webhook_variable="NO_SUCH_HOOK"), now=NOW)


def test_a_huge_alert_fits_slack(slack):
    alert = Alert(
        kind="step", title="&" * 5000, lines=("<a>" * 900,) * 80, keys=(), url="https://x/|>"
    )
    post_message(slack.webhook("big"), slack_message(alert, None))
    [message] = slack.messages["big"]
    assert message["text"].endswith("&amp;…")
    assert message["blocks"][-1]["text"]["text"] == "<https://x/%7C%3E|Pull request>"


@pytest.mark.parametrize("subject", ["orders", "model.shop.orders", "Finance", "step"])
def test_a_snooze_holds_an_alert_until_it_ends(settings, subject):
    settings = alerting(settings, digest=False)
    snooze(settings, subject, 2, today=NOW.date())
    assert kinds(settings, NOW + timedelta(1)) == []
    assert kinds(settings, NOW + timedelta(2)) == ["step"]


def test_a_mistyped_snooze_is_refused(settings):
    with pytest.raises(InputError, match="Did you mean `orders`"):
        snooze(settings, "order", 2)


def test_budgets_alert_on_the_forecast_and_on_the_spend(settings):
    budgets = (
        Budget("roomy", Decimal(10_000)),
        Budget("tight", Decimal(120), platform="bigquery"),
        Budget("spent", Decimal(20), team="finance"),
    )
    settings = alerting(settings, budgets=budgets, digest=False, floor=Decimal(999))
    assert [(alert.title, alert.owner) for alert in send_alerts(settings, now=NOW).sent] == [
        ("The budget `tight` is heading over", None),
        ("The budget `spent` is spent", "finance"),
    ]
    assert kinds(settings) == []


def test_a_platform_whose_pulls_fail_alerts_once(settings):
    for table in ("databricks_usage", "databricks_queries"):
        Ledger(settings.home, TABLES).record_failure(table, "denied")
    settings = replace(
        alerting(settings, digest=False, floor=Decimal(999)),
        databricks=DatabricksSettings(exports=settings.home),
    )
    [alert] = send_alerts(settings, now=NOW).sent
    assert (alert.kind, len(alert.keys)) == ("stale", 2)
    assert kinds(settings) == []


def test_the_commands_snooze_and_list(settings, cli):
    env = {"COST_PIPELINE_HOME": str(settings.home)}
    assert "snoozed through" in cli("snooze", "orders", env=env).stdout
    assert "`orders` is snoozed" in cli("alerts", "--dry-run", env=env).stdout
    cli("snooze", "orders", "--days", "0", env=env)
    assert cli("alerts", env=env).stdout == "No alert is due.\n"
