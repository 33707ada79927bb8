"""The real SDK against the stand-in."""

import logging
from dataclasses import replace

import pyarrow as pa
import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.databricks.client import connect
from cost_pipeline.platforms.databricks.doctor import diagnose
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline_tests.services.conftest import databricks_settings
from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn, databricks_error
from cost_pipeline_tests.stand_ins.server import DROP, Reply

ALL = "select id from main.s.t"


@pytest.fixture
def server():
    with DatabricksStandIn() as server:
        server.add_table("main.s.t", "select i as id from range(25) n(i)")
        yield server


def failure(server, sql=ALL, **changes):
    with pytest.raises(WarehouseError) as caught:
        connect(databricks_settings(server, **changes)).rows(sql)
    return caught.value


def test_every_chunk_is_read_and_the_statement_is_tagged(server):
    server.chunk_rows, server.polls_until_done = 10, 3
    assert connect(databricks_settings(server)).rows(ALL) == [{"id": n} for n in range(25)]
    assert server.requests[0].json["query_tags"] == [{"key": "app", "value": "cost-pipeline"}]


def test_no_rows_and_aggregates(server):
    client = connect(
        databricks_settings(server, warehouse_id=f"/sql/1.0/warehouses/{server.warehouse_id}")
    )
    assert client.rows(f"{ALL} where id < 0") == []
    assert client.rows("select count_if(id > 9) as n from `main`.`s`.`t`") == [{"n": 15}]


def test_a_cli_profile_signs_in(server, tmp_path):
    profile = f"[costs]\nhost = {server.url}\ntoken = {server.token}\nauth_type = pat\n"
    (tmp_path / "databrickscfg").write_text(profile)
    settings = DatabricksSettings(warehouse_id=server.warehouse_id, profile="costs")
    assert len(connect(settings).rows(ALL)) == 25
    assert "no other profile" in failure(server, profile="other").cause


def test_a_service_principal_signs_in(server, monkeypatch):
    client_id, secret = server.client
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", secret)
    assert len(connect(databricks_settings(server, client_id=client_id)).rows(ALL)) == 25
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", "wrong")
    assert failure(server, client_id=client_id).reason == "credentials"


@pytest.mark.parametrize("place", ["path", "host", "profile"])
def test_a_unified_host_is_told_the_workspace_and_storage_is_not(place, server, tmp_path):
    server.workspace_id = "42"
    assert "No workspace is named" in failure(server).cause
    profile = f"[a]\nhost = {server.url}\ntoken = {server.token}\nworkspace_id = 42\n"
    (tmp_path / "databrickscfg").write_text(profile)
    changes = {
        "path": {"warehouse_id": f"/sql/1.0/warehouses/{server.warehouse_id}?o=42"},
        "host": {"host": f"{server.url}/sql/warehouses?o=42"},
        "profile": {"profile": "a"},
    }
    assert len(connect(replace(databricks_settings(server), **changes[place])).rows(ALL)) == 25
    assert server.requests[-1].path == "/storage"
    assert "X-Databricks-Org-Id" not in server.requests[-1].headers


@pytest.mark.parametrize("unified", ["42", None])
def test_a_service_principal_signs_in_with_a_named_workspace(unified, server, monkeypatch):
    server.workspace_id, (client_id, secret) = unified, server.client
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", secret)
    path = f"/sql/1.0/warehouses/{server.warehouse_id}?o=42"
    client = connect(databricks_settings(server, client_id=client_id, warehouse_id=path))
    assert len(client.rows(ALL)) == 25


def test_empty_text_counts_as_redacted(server):
    texts = "unnest(['', null, '<REDACTED>', 'select 1']) as statement_text"
    server.add_table("system.query.history", f"select {texts}, now() as start_time")
    *_, last = diagnose(databricks_settings(server))
    assert last.message.startswith("3 of 4 recent statements are redacted or empty")


def test_a_profile_beats_the_variables_of_another_workspace(server, tmp_path, monkeypatch):
    (tmp_path / "databrickscfg").write_text(f"[a]\nhost = {server.url}\ntoken = {server.token}\n")
    with DatabricksStandIn() as other:
        monkeypatch.setenv("DATABRICKS_HOST", other.url)
        monkeypatch.setenv("DATABRICKS_TOKEN", "for-the-other")
        settings = DatabricksSettings(warehouse_id=server.warehouse_id, profile="a")
        assert len(connect(settings).rows(ALL)) == 25
        (tmp_path / "databrickscfg").unlink()
        with pytest.raises(WarehouseError, match="has no a profile"):
            connect(settings)
    assert not other.requests


def test_the_host_may_be_pasted_from_a_browser(server):
    settings = replace(databricks_settings(server), host=f"{server.url}/sql/warehouses?o=123")
    assert len(connect(settings).rows(ALL)) == 25


@pytest.mark.parametrize("reply", [DROP, databricks_error(503)])
def test_oauth_gives_up_on_a_host_that_does_not_answer(server, monkeypatch, reply):
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", server.client[1])
    server.fail(reply, times=5)
    error = failure(server, client_id=server.client[0], retry_seconds=0.5)
    assert (error.reason, server.url in error.cause) == ("unavailable", True)


def test_a_lost_answer_repeats_a_read_but_never_a_write(server):
    server.fail(DROP, on="POST", after_handling=True)
    assert len(connect(databricks_settings(server, retry_seconds=30)).rows(ALL)) == 25
    server.statements.clear()
    server.execute = lambda sql: pa.table({})
    server.fail(DROP, on="POST", after_handling=True)
    error = failure(server, "INSERT INTO main.s.t SELECT 1", retry_seconds=30)
    assert (error.reason, len(server.statements)) == ("unavailable", 1)


def test_a_named_variable_that_is_unset_never_falls_back_to_another_identity(server):
    with pytest.raises(InputError, match="OTHER_TOKEN is not set"):
        connect(databricks_settings(server, token_variable="OTHER_TOKEN"))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select * from main.s.gone", "not_found"),
        ("select typo from main.s.t", "invalid"),
        ("select * from main.secret.t", "denied"),
    ],
)
def test_a_failed_statement_is_an_error_though_its_status_is_200(server, sql, reason):
    server.deny("main.secret")
    assert failure(server, sql).reason == reason


def test_refused_requests_name_their_fix(server):
    assert "databricks.warehouse_id" in failure(server, warehouse_id="typo").fix
    server.fail(databricks_error(403, "You do not have permission to use the SQL Warehouse."))
    assert f"CAN USE on SQL warehouse {server.warehouse_id}" in failure(server).fix
    server.fail(Reply("<html>Sign in</html>"))
    assert "databricks.host" in failure(server).fix
    server.token = "renewed"
    error = failure(server)
    assert (error.reason, error.detail) == ("credentials", "Invalid access token")


def test_a_truncated_result_is_an_error(server):
    server.truncate = True
    assert failure(server).reason == "too_large"


def test_a_missing_chunk_is_an_error(server):
    server.chunk_rows = 10
    server.fail(Reply({}), on="chunks/1")
    assert "15 of 25 rows" in failure(server).cause


@pytest.mark.parametrize(("status", "reason"), [(429, "rate_limited"), (500, "unavailable")])
def test_passing_faults_are_retried_but_not_for_ever(server, status, reason):
    server.fail(databricks_error(status))
    assert len(connect(databricks_settings(server, retry_seconds=10)).rows(ALL)) == 25
    server.fail(databricks_error(status), times=10_000)
    assert failure(server).reason == reason


def test_an_expired_link_is_asked_for_again_and_never_shown(server, caplog):
    caplog.set_level(logging.INFO)
    server.fail(Reply("Request has expired", 403), on="/storage")
    assert len(connect(databricks_settings(server, retry_seconds=10)).rows(ALL)) == 25
    server.fail(Reply("Request has expired", 403), times=10_000, on="/storage")
    assert "signature" not in str(failure(server)) + caplog.text


def test_a_slow_statement_is_cancelled(server):
    server.polls_until_done = 10**9
    assert failure(server, query_seconds=0.1).reason == "timeout"
    assert len(server.cancelled) == 1
