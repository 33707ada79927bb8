"""`diff` on the BigQuery and Databricks stand-ins, and how it stops."""

import json
import os
import signal
import subprocess
import sys
import time

import duckdb
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cost_pipeline.checkout.profile import Profile
from cost_pipeline.platforms.bigquery.profile import connect_as_profile
from cost_pipeline.platforms.duckdb.workbench import DuckDbWorkbench
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline_tests.checkout.repository import fingerprint
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.diff.scripted_dbt import calls, scripted_repository
from cost_pipeline_tests.pricing.shop import Model, changed, manifest, when_incremental
from cost_pipeline_tests.stand_ins.bigquery import BigQueryStandIn
from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn

pytestmark = pytest.mark.slow

ORDERS = """select n as order_id, ['paid', 'open'][n % 2 + 1] as status, 2.5::double as total
    from range(100) t(n)"""
BASE = {
    "stg_orders": Model("select order_id, status, total from {{ source('orders') }}", "view"),
    "fct_orders": Model(
        "select * from {{ ref('stg_orders') }}" + when_incremental("order_id > 95"),
        "incremental",
        {"unique_key": "order_id"},
    ),
}
HEAD = changed(
    {
        "stg_orders": Model(
            "select order_id, status, if(status = 'paid', total * 2, total) as total "
            "from {{ source('orders') }} where order_id >= 10",
            "view",
        )
    },
    BASE,
)


def repository(folder, output):
    sides = (
        [manifest(m, built=b, adapter=output["type"]) for b in (BASE, {})] for m in (BASE, HEAD)
    )
    return scripted_repository(folder, *sides, output)


@pytest.fixture
def bigquery(tmp_path):
    with BigQueryStandIn(scale=10**6) as warehouse:
        warehouse.add_table("p.raw.orders", ORDERS)
        warehouse.add_table("p.prod.fct_orders", ORDERS)
        warehouse.execute("create view p.prod.stg_orders as select * from p.raw.orders")
        warehouse.jobs.clear()
        output = {
            "type": "bigquery",
            "method": "oauth-secrets",
            "token": warehouse.token,
            "project": "p",
            "api_endpoint": warehouse.url,
        }
        root, dbt = repository(tmp_path, output)
        yield warehouse, dbt, lambda *arguments: run_cli("diff", "--dbt", dbt, *arguments, cwd=root)


def assert_figures(done):
    data = {entry["name"]: entry for entry in json.loads(done.stdout)["data"]}
    orders = data["fct_orders"]
    assert orders["problems"] == []
    assert (orders["base"]["rows"], orders["head"]["rows"]) == (100, 90)
    assert orders["head"]["columns"]["total"] == {
        "nulls": 0,
        "null_rate": 0,
        "distinct": 2,
        "sum": "337.5",
    }
    assert orders["row_changes"] == {
        "key": ["order_id"],
        "added": 0,
        "removed": 10,
        "changed": 45,
        "changed_by_column": {"status": 0, "total": 45},
        "repeated_keys": 0,
    }
    assert orders["value_counts"][0]["values"][0] == {"value": "open", "base": 50, "head": 45}


def test_without_execute_bigquery_only_dry_runs(bigquery):
    warehouse, dbt, diff = bigquery
    done = diff(
        *("--full-refresh", "--vars", "{dates: {from: 2026-01-01, to: 2026-01-02}}"),
        *("--full-refresh-vars", "{dates: {from: 2020-01-01}}", "--execution-project", "mine"),
        *("--warn-error-options", "{silence: [X]}", "--target", "prod"),
    )
    assert "a month" in done.stdout, done.stderr
    assert warehouse.jobs == []
    assert {request.path for request in warehouse.requests} == {"/bigquery/v2/projects/mine/jobs"}
    arguments = [call["argv"] for call in calls(dbt)]
    assert len(arguments) == 4
    assert all("{silence: [X]}" in each and "prod" in each for each in arguments)
    merged = json.dumps({"dates": {"from": "2020-01-01", "to": "2026-01-02"}})
    assert all((merged in each) == ("--full-refresh" in each) for each in arguments)


def test_execute_on_bigquery_runs_only_capped_selects(bigquery):
    warehouse, _, diff = bigquery
    assert_figures(diff("--execute", "--column", "status", "--format", "json"))
    posted = [r.json["configuration"] for r in warehouse.requests if r.method == "POST"]
    dry = {each["query"]["query"] for each in posted if each.get("dryRun")}
    run = [each["query"] for each in posted if not each.get("dryRun")]
    assert {query["query"] for query in run} <= dry
    assert 0 < sum(int(query["maximumBytesBilled"]) for query in run) <= 200 * 2**30
    assert {job.statement_type for job in warehouse.jobs} == {"SELECT"}


def test_the_cap_covers_all_queries_together(bigquery):
    warehouse, _, diff = bigquery
    done = diff("--execute", "--max-gib", "5", "--acknowledge", "stg_orders")
    assert 0 < sum(job.bytes_billed for job in warehouse.jobs) <= 5 * 2**30
    assert done.returncode == 2
    assert "raise --max-gib" in done.stdout


def test_bytes_have_no_price_on_the_profiles_reservation(bigquery, tmp_path):
    [file] = tmp_path.rglob("profiles.yml")
    file.write_text(file.read_text().replace('"method"', '"reservation": "r", "method"'))
    cost = json.loads(bigquery[2]("--format", "json").stdout)["cost"]
    assert (cost["monthly_delta"], cost["nodes"][0]["prepaid"]) == (None, True)


def test_a_development_targets_dollars_are_no_upper_bound(bigquery, tmp_path):
    limited = ("--format", "json", "--max-monthly-increase", "1000")
    assert json.loads(bigquery[2](*limited).stdout)["cost"]["high"] is not None
    file = tmp_path / "repo/profiles.yml"
    file.write_text(file.read_text().replace('"prod"', '"dev"'))
    result = json.loads(bigquery[2](*limited).stdout)
    assert result["cost"]["high"] is None
    assert "max_monthly_increase" in [finding["rule"] for finding in result["findings"]]


def test_an_expired_token_is_no_pass(bigquery):
    warehouse, _, diff = bigquery
    warehouse.token = "renewed"
    done = diff("--max-monthly-increase", "1000")
    assert done.returncode == 1
    assert "expired" in done.stdout


@pytest.mark.parametrize("method", ["service-account", "service-account-json"])
def test_a_profiles_service_account_signs_in(tmp_path, method):
    """No request is sent: with such a key, the library also calls Google's IAM endpoint."""
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    key = {"client_email": "dbt@example.com", "private_key": pem.decode(), "token_uri": "unused"}
    (tmp_path / "key.json").write_text(json.dumps(key))
    output = {"method": method, "project": "p", "keyfile": "key.json", "keyfile_json": key}
    connection = connect_as_profile(output, tmp_path, BigQuerySettings(), None)
    assert connection.project == "p"
    assert connection._client._credentials.service_account_email == "dbt@example.com"


def scripted_duckdb(folder, base, head, *arguments):
    texts = (json.dumps(manifest(models, built={}, adapter="duckdb")) for models in (base, head))
    # `manifest` quotes names as BigQuery does.
    sides = ([json.loads(text.replace("`", '\\"'))] * 2 for text in texts)
    root, dbt = scripted_repository(folder, *sides, {"type": "duckdb", "path": ":memory:"})
    return json.loads(
        run_cli("diff", "--dbt", dbt, "--format", "json", *arguments, cwd=root).stdout
    )


def test_sql_that_the_warehouse_refuses_is_no_pass(tmp_path):
    base, head = ({"m": Model(f"select {call}('a') as a")} for call in ("upper", "uper"))
    result = scripted_duckdb(tmp_path, base, head)
    assert result["verdict"] == "review"
    assert "uper" in result["not_checked"][0]["message"]


TEXTS = "from (values ('1'), ('x')) t(a)"
CAST = f"select cast(a as integer) as a {TEXTS}"
TRY_CAST = CAST.replace("cast", "try_cast")


@pytest.mark.parametrize(
    ("base", "head", "is_blocked"),
    [
        (TRY_CAST, CAST, True),
        (CAST, f"{CAST} where a <> ''", False),
        # Only our own sum of these overflows.
        (TRY_CAST, f"select cast(repeat('9', 38) as decimal(38, 0)) as a {TEXTS}", False),
        (TRY_CAST, "select sum(hash(range))::integer as a from range(1000000000000)", False),
    ],
    ids=["head fails", "base fails too", "the comparison fails", "a time limit"],
)
def test_sql_that_fails_when_it_runs_blocks_if_the_edit_is_at_fault(
    tmp_path, base, head, is_blocked
):
    reader = {"reader": Model("select a from {{ ref('m') }}")}
    sides = ({"m": Model(sql)} | reader for sql in (base, head))
    result = scripted_duckdb(tmp_path, *sides, "--execute", "--max-seconds", "1")
    rejected = [f["node"] for f in result["findings"] if f["rule"] == "rejected_by_engine"]
    assert rejected == ["model.shop.m"] * is_blocked
    assert result["verdict"] == ("blocked" if is_blocked else "review")


@pytest.mark.parametrize("kind", ["view", "ephemeral"])
@pytest.mark.parametrize(("read", "rejected"), [("a", ["model.shop.reader"]), ("1 as one", [])])
def test_a_value_that_fails_blocks_only_the_table_that_computes_it(tmp_path, kind, read, rejected):
    reader = {"reader": Model(f"select {read} from {{{{ ref('m') }}}}")}
    sides = ({"m": Model(sql, kind)} | reader for sql in (TRY_CAST, CAST))
    result = scripted_duckdb(tmp_path, *sides, "--execute")
    assert [f["node"] for f in result["findings"] if f["rule"] == "rejected_by_engine"] == rejected
    assert result["verdict"] == ("blocked" if rejected else "review")


def test_a_python_model_is_listed_as_not_compared(tmp_path):
    python = "def model(dbt, session): return {}"
    base, head = ({"m": Model(python.format(n), config={"language": "python"})} for n in (1, 2))
    [data] = scripted_duckdb(tmp_path, base, head, "--execute")["data"]
    assert "not a SQL model" in data["problems"][0]


def test_among_many_changed_models_a_type_that_only_the_warehouse_knows_is_found(tmp_path):
    base, head = (
        {f"m{n}": Model(f"select 1 as a where {limit} > 0") for n in range(60)}
        | {"odd": Model(f"select {call}('a') as a")}
        for limit, call in ((1, "parse_filename"), (2, "parse_path"))
    )
    [schema] = (s for s in scripted_duckdb(tmp_path, base, head)["schemas"] if s["changes"])
    assert schema["changes"] == [{"path": "a", "base": "VARCHAR", "head": "TEXT REPEATED"}]


class DescribingStandIn(DatabricksStandIn):
    def execute(self, sql):
        if not sql.startswith("DESCRIBE QUERY "):
            return super().execute(sql)
        spelled = {"int64": "bigint", "string": "string", "double": "double"}
        fields = super().execute(sql.removeprefix("DESCRIBE QUERY ")).schema
        return pa.Table.from_pylist(
            [{"col_name": field.name, "data_type": spelled[str(field.type)]} for field in fields]
        )


def test_execute_on_databricks(tmp_path):
    with DescribingStandIn() as warehouse:
        warehouse.add_table("p.raw.orders", ORDERS)
        output = {
            "type": "databricks",
            "host": warehouse.url,
            "token": warehouse.token,
            "http_path": f"/sql/1.0/warehouses/{warehouse.warehouse_id}",
        }
        root, dbt = repository(tmp_path, output)
        arguments = ("--execute", "--column", "status", "--format", "json")
        assert_figures(run_cli("diff", "--dbt", dbt, *arguments, cwd=root))


def test_duckdb_is_read_only_and_time_limited(tmp_path):
    duckdb.connect(tmp_path / "dev.duckdb").execute("create table t as select 1").close()
    profile = Profile(tmp_path, "dev", {"type": "duckdb", "path": "dev.duckdb"})
    workbench = DuckDbWorkbench(profile, tmp_path, max_seconds=0.2)
    with pytest.raises(WarehouseError, match="read-only"):
        workbench.aggregate("drop table t")
    with pytest.raises(WarehouseError, match="--max-seconds"):
        workbench.aggregate("select sum(hash(range)) from range(1000000000000)")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--against", "nowhere"), "no branch, tag or commit `nowhere`"),
        (("--column", "status"), "needs --execute"),
        (("--vars", "[1"), "--vars is not valid YAML"),
        (("--execute",), "cannot query postgres"),
    ],
)
def test_wrong_usage_is_refused_before_any_compile(tmp_path, arguments, words):
    root, dbt = repository(tmp_path, {"type": "postgres"})
    done = run_cli("diff", "--dbt", dbt, *arguments, cwd=root)
    assert (done.returncode, calls(dbt)) == (3, [])
    assert words in done.stderr


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_stops_both_compiles_and_leaves_nothing(tmp_path, interruption):
    root, dbt = repository(tmp_path, {"type": "postgres"})
    (scratch := tmp_path / "scratch").mkdir()
    before = fingerprint(root)
    variables = {
        "COMPILE_SECONDS": "600",
        "TMPDIR": str(scratch),
        "COST_PIPELINE_HOME": str(tmp_path / "home"),
    }
    command = [sys.executable, "-m", "cost_pipeline", "diff", "--dbt", dbt]
    with subprocess.Popen(
        command,
        cwd=root,
        env=os.environ | variables,
        stderr=subprocess.PIPE,
        # A shell's background job, as a test run may be, inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(calls(dbt)) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()
    # Python ends by the signal itself if that came inside an `exec`. A shell shows both as 130.
    assert process.returncode in (130, -signal.SIGINT)
    assert len(calls(dbt)) == 2
    for call in calls(dbt):
        with pytest.raises(ProcessLookupError):
            os.kill(call["pid"], 0)
    assert (fingerprint(root), list(scratch.iterdir())) == (before, [])


def test_the_copy_of_the_base_never_lands_among_the_models(tmp_path):
    root, dbt = repository(tmp_path, {"type": "postgres"})
    before = fingerprint(root / "models")
    assert run_cli("diff", "--dbt", dbt, cwd=root / "models").returncode != 3
    assert fingerprint(root / "models") == before
