"""The real client library against the stand-in."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.bigquery.client import connect
from cost_pipeline.platforms.bigquery.estimator import read_scan
from cost_pipeline.platforms.bigquery.profile import connect_as_profile
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline_tests.services.conftest import bigquery_settings
from cost_pipeline_tests.stand_ins.bigquery import BigQueryStandIn, bigquery_error
from cost_pipeline_tests.stand_ins.server import DROP, Reply

CAP = 2**30


@pytest.fixture
def server():
    with BigQueryStandIn() as server:
        server.add_table("p.d.t", "select i as id, [{'a': 'x'}] as tags from range(25) n(i)")
        yield server


def failure(call, *args, **kwargs):
    with pytest.raises(WarehouseError) as caught:
        call(*args, **kwargs)
    return caught.value


def test_a_dry_run_is_one_uncached_request(server):
    statistics = connect(bigquery_settings(server)).dry_run("select id from d.t")
    assert statistics["totalBytesProcessed"] == "200"
    assert statistics["totalBytesProcessedAccuracy"] == "PRECISE"
    assert statistics["schema"]["fields"] == [{"name": "id", "type": "INTEGER", "mode": "NULLABLE"}]
    (request,) = server.requests
    assert request.json["configuration"]["query"]["useQueryCache"] is False
    assert not server.jobs


def test_dry_runs_share_a_client_between_threads(server):
    server.latency = 0.5
    client = connect(bigquery_settings(server))
    with ThreadPoolExecutor(16) as pool:
        assert len(list(pool.map(client.dry_run, ["select id from d.t"] * 16))) == 16
    assert server.most_concurrent > 1


def test_a_query_is_labelled_capped_and_read_to_its_last_page(server):
    server.page_rows, server.polls_until_done = 10, 2
    rows = connect(bigquery_settings(server)).rows("select * from d.t", max_bytes_billed=CAP)
    assert rows == [{"id": number, "tags": [{"a": "x"}]} for number in range(25)]
    sent = server.requests[0].json["configuration"]
    assert sent["labels"] == {"app": "cost-pipeline"}
    assert sent["query"]["maximumBytesBilled"] == str(CAP)


@pytest.mark.parametrize("cap", [1_000_000, 0])
def test_a_query_over_its_cap_is_neither_run_nor_retried(server, cap):
    client = connect(bigquery_settings(server))
    assert failure(client.rows, "select id from d.t", max_bytes_billed=cap).reason == "over_cap"
    assert not server.jobs
    assert sum(request.method == "POST" for request in server.requests) <= 1


@pytest.mark.parametrize(
    ("sql", "reason", "words"),
    [
        ("select * from d.gone", "not_found", "Table p:d.gone"),
        ("select typo from d.t", "invalid", "Unrecognized name: typo"),
        ("select * from d.secret", "denied", "p:d.secret"),
    ],
)
def test_refusals_are_explained(server, sql, reason, words):
    server.deny("p.d.secret")
    client = connect(bigquery_settings(server))
    for error in (failure(client.dry_run, sql), failure(client.rows, sql, max_bytes_billed=CAP)):
        assert error.reason == reason
        assert words in error.cause
        assert server.url not in error.cause


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (bigquery_error("rateLimitExceeded"), "rate_limited"),
        (bigquery_error("backendError"), "unavailable"),
        (Reply("<html>Bad Gateway</html>", 502), "unavailable"),
        (DROP, "unavailable"),
    ],
)
def test_passing_faults_are_retried_but_not_for_ever(server, reply, reason):
    server.fail(reply)
    assert connect(bigquery_settings(server, retry_seconds=10)).dry_run("select id from d.t")
    server.fail(reply, times=10_000)
    client = connect(bigquery_settings(server, retry_seconds=0.2))
    assert failure(client.dry_run, "select id from d.t").reason == reason


def test_a_lost_answer_does_not_run_the_query_twice(server):
    server.fail(DROP, on="POST", after_handling=True)
    client = connect(bigquery_settings(server, retry_seconds=10))
    assert len(client.rows("select id from d.t", max_bytes_billed=CAP)) == 25
    assert len(server.jobs) == 1


def test_a_missing_page_is_an_error(server):
    server.page_rows = 10
    batches = connect(bigquery_settings(server)).run("select id from d.t", max_bytes_billed=CAP)
    next(batches)
    server.fail(Reply({"totalRows": "25"}))
    assert "10 of 25 rows" in failure(list, batches).cause


def test_a_slow_query_is_cancelled(server):
    server.polls_until_done = 10**9
    client = connect(bigquery_settings(server, query_seconds=0.2))
    assert failure(client.rows, "select 1", max_bytes_billed=CAP).reason == "timeout"
    assert server.requests[-1].path.endswith("/cancel")


def test_an_expired_token_is_named(server):
    server.token = "renewed"
    error = failure(connect(bigquery_settings(server)).dry_run, "select 1")
    assert (error.reason, error.detail) == (
        "credentials",
        "the access token has expired or is wrong",
    )


def key_of(server, account):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    return {
        "client_email": account,
        "private_key": pem.decode(),
        "token_uri": f"{server.url}/token",
    }


def test_a_key_file_signs_in_until_its_account_is_deleted(server, tmp_path):
    (tmp_path / "key.json").write_text(json.dumps(key_of(server, server.account)))
    settings = bigquery_settings(server, token_variable=None, keyfile=tmp_path / "key.json")
    assert connect(settings).dry_run("select id from d.t")
    server.account = "another"
    assert failure(connect(settings).dry_run, "select 1").reason == "credentials"


def test_a_dbt_profiles_inline_key_and_refresh_token_sign_in(server, tmp_path):
    key = base64.b64encode(json.dumps(key_of(server, server.account)).encode()).decode()
    client = {"client_id": "a", "client_secret": "b", "token_uri": f"{server.url}/token"}
    for output in (
        {"method": "service-account-json", "keyfile_json": key},
        {"method": "oauth-secrets", "refresh_token": server.refresh_token, **client},
    ):
        settings = bigquery_settings(server, token_variable="UNSET")
        assert connect_as_profile(output, tmp_path, settings, None).dry_run("select id from d.t")


def test_a_wildcard_or_an_accuracy_that_is_new_to_us_is_not_precise():
    statistics = {"totalBytesProcessed": "5", "totalBytesProcessedAccuracy": "SOMETHING_NEW"}
    assert read_scan(statistics).accuracy == "unknown"
    statistics = {"totalBytesProcessed": "5", "referencedTables": [{"tableId": "events_*"}]}
    assert read_scan(statistics).accuracy == "upper_bound"


@pytest.mark.parametrize("content", [None, "not json", "[]", '{"type": "authorized_user"}'])
def test_a_bad_key_file_is_named(server, tmp_path, content):
    if content:
        (tmp_path / "key.json").write_text(content)
    with pytest.raises(InputError, match=r"key\.json is not a readable service account key"):
        connect(bigquery_settings(server, token_variable=None, keyfile=tmp_path / "key.json"))


def test_a_secret_pasted_in_place_of_its_variable_is_not_echoed(server):
    with pytest.raises(InputError, match="is not set") as caught:
        connect(bigquery_settings(server, token_variable="ya29.secret"))
    assert "ya29" not in str(caught.value)
