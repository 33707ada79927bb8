"""The sign-in steps that `init` writes run in bash, and the clouds' libraries use the result."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import botocore.session
import pytest
import yaml
from botocore import UNSIGNED
from botocore.config import Config as AwsConfig
from botocore.credentials import AssumeRoleWithWebIdentityProvider
from databricks.sdk.core import Config
from google.auth import identity_pool
from google.auth.transport.requests import Request

from cost_pipeline.checkout.profile import read_profile
from cost_pipeline.workflows.init.plan import InitOptions
from cost_pipeline.workflows.init.run import initialize
from cost_pipeline_tests.checkout.repository import write
from cost_pipeline_tests.pull_requests.runners import GitHubActions, GitLabCi
from cost_pipeline_tests.pull_requests.shop import HARMLESS, Team
from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn
from cost_pipeline_tests.stand_ins.github import GitHubStandIn
from cost_pipeline_tests.stand_ins.gitlab import GitLabStandIn
from cost_pipeline_tests.stand_ins.identity import IdentityStandIn

PROVIDER = "projects/1/locations/global/workloadIdentityPools/ci/providers/gitlab"
VARIABLES = {
    "GCP_WORKLOAD_IDENTITY_PROVIDER": PROVIDER,
    "GCP_SERVICE_ACCOUNT": "reader@p.iam.gserviceaccount.com",
    "GCP_BASELINES_WRITER": "writer@p.iam.gserviceaccount.com",
    "AWS_REGION": "eu-west-1",
    "AWS_BASELINES_READER": "arn:aws:iam::123456789012:role/reader",
    "AWS_BASELINES_WRITER": "arn:aws:iam::123456789012:role/writer",
    "DATABRICKS_CLIENT_ID": "ci",
    "DATABRICKS_HTTP_PATH": "/sql/1.0/warehouses/1",
    "DBT_SCHEMA": "analytics",
}
# In place of dbt and cost-pipeline: it notes its variables, and waits for a token to be renewed.
RECORDER = f"""#!{sys.executable} -I
import json, os, pathlib, sys, time
if sys.argv[1] != "deps":
    pathlib.Path(os.environ["RECORDS"], sys.argv[1]).write_text(json.dumps(dict(os.environ)))
    os.makedirs(sys.argv[-1], exist_ok=True)
    if "GITHUB_ACTIONS" in os.environ and "ID_TOKEN_FILE" in os.environ:
        file, deadline = pathlib.Path(os.environ["ID_TOKEN_FILE"]), time.time() + 60
        first = file.read_text()
        while file.read_text() == first:
            assert time.time() < deadline
            time.sleep(0.02)
"""


@pytest.fixture
def ci(request, tmp_path, monkeypatch):
    """`start` runs `init`. `run` gives the variables that each dbt or `ci` command saw."""
    stand_in, runner = {"github": (GitHubStandIn, GitHubActions)}.get(
        getattr(request, "param", None), (GitLabStandIn, GitLabCi)
    )
    records, recorder = tmp_path / "records", tmp_path / "recorder"
    write(tmp_path, {"recorder": RECORDER, "records/.keep": ""})
    recorder.chmod(0o755)
    monkeypatch.setenv("RECORDS", str(records))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with stand_in(tmp_path) as forge:
        team, jobs = Team(forge, tmp_path), runner(forge, tmp_path, recorder, dict(VARIABLES))
        jobs.install_as_cost_pipeline(recorder)
        jobs.add_tools(sleep="exec /bin/sleep 0.05")

        def start(**options):
            initialize(InitOptions(team.folder, forge.kind, package="/p", **options))
            team.commit("main", {}, start=None)

        def run(pull=None):
            outcome = jobs.run(pull)
            assert outcome.passed, outcome.log
            seen = {file.name: json.loads(file.read_text()) for file in records.glob("[a-z]*")}
            return outcome, seen

        yield SimpleNamespace(
            start=start, run=run, team=team, forge=forge, variables=jobs.variables
        )


@pytest.fixture
def identity():
    with IdentityStandIn() as server:
        yield server


def google_account(env, identity):
    def on_loopback(url, **options):
        return Request()(f"{identity.url}/{url.removeprefix('https://')}", **options)

    file = env["GOOGLE_APPLICATION_CREDENTIALS"]
    credentials = identity_pool.Credentials.from_file(file, scopes=["cloud-platform"])
    credentials.refresh(on_loopback)
    return credentials.token


def aws_role(env, identity, monkeypatch):
    def sts(*_, **__):
        config, region = AwsConfig(signature_version=UNSIGNED), env["AWS_DEFAULT_REGION"]
        session = botocore.session.Session()
        return session.create_client("sts", region, endpoint_url=identity.url, config=config)

    for name in ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"):
        monkeypatch.setenv(name, env[name])
    return AssumeRoleWithWebIdentityProvider(dict, sts, "default").load().token


def test_gitlab_signs_in_to_google_as_the_writer_only_after_a_merge(ci, identity):
    ci.start(adapter="bigquery", baselines="gs://bucket/baselines")
    _, seen = ci.run()
    assert google_account(seen["docs"], identity) == VARIABLES["GCP_SERVICE_ACCOUNT"]
    assert google_account(seen["ci"], identity) == VARIABLES["GCP_BASELINES_WRITER"]
    _, seen = ci.run(ci.team.open("feature", HARMLESS, ci=False))
    assert google_account(seen["ci"], identity) == VARIABLES["GCP_SERVICE_ACCOUNT"]
    assert "GITLAB_TOKEN" not in seen["compile"]


def test_gitlab_signs_in_to_aws_as_the_writer_only_after_a_merge(ci, identity, monkeypatch):
    ci.start(adapter="bigquery", baselines="s3://bucket/baselines")
    _, seen = ci.run()
    assert aws_role(seen["ci"], identity, monkeypatch) == VARIABLES["AWS_BASELINES_WRITER"]
    _, seen = ci.run(ci.team.open("feature", HARMLESS, ci=False))
    assert aws_role(seen["ci"], identity, monkeypatch) == VARIABLES["AWS_BASELINES_READER"]


@pytest.mark.parametrize("ci", ["github", "gitlab"], indirect=True)
def test_the_profile_signs_in_to_databricks_with_a_token_that_stays_fresh(ci, monkeypatch):
    with DatabricksStandIn() as workspace:
        ci.variables["DATABRICKS_HOST"] = workspace.url
        ci.start(adapter="databricks")
        env = ci.run()[1]["docs"]
        for name in (*VARIABLES, "DATABRICKS_HOST", "ID_TOKEN_FILE"):
            monkeypatch.setenv(name, env.get(name, ""))
        id_token = Path(env["ID_TOKEN_FILE"]).read_text()
        assert id_token.startswith("id-token")
        workspace.federated.add(("ci", id_token))
        output = read_profile(ci.team.folder, ci.team.folder / ".ci-profile").output
        # The keys that dbt-databricks hands to the SDK.
        keys = ("host", "client_id", "auth_type", "oidc_token_filepath")
        headers = Config(**{key: output[key] for key in keys}).authenticate()
    assert headers == {"Authorization": f"Bearer {workspace.token}"}


@pytest.mark.parametrize(
    ("requirement", "method"),
    [
        ("dbt-databricks", "file-oidc"),
        ("dbt_databricks>=1.9  # ours", "file-oidc"),
        ("dbt-databricks==1.13.*", "file-oidc"),
        ("dbt-databricks>=1.13,<2", "file-oidc"),
        ("dbt-databricks==1.10.4 \\\n  --hash=sha256:00", "oauth"),
        ("dbt-databricks ~= 1.11.0 ; python_version >= '3.10'", "oauth"),
    ],
)
def test_an_adapter_that_is_too_old_for_federation_gets_a_secret(ci, requirement, method):
    write(ci.team.folder, {"requirements.txt": requirement})
    done = initialize(InitOptions(ci.team.folder, "github", adapter="databricks"))
    [profile] = yaml.safe_load((ci.team.folder / ".ci-profile/profiles.yml").read_text()).values()
    assert profile["outputs"]["prod"]["auth_type"] == method
    assert ("CLIENT_SECRET" in str(done.steps)) == (method == "oauth")


@pytest.mark.parametrize("ci", ["github"], indirect=True)
def test_only_a_forks_job_takes_the_name_of_the_required_status(ci):
    ci.start(adapter="bigquery")
    ours, fork = (ci.team.open(n, HARMLESS, ci=False, fork=n == "fork") for n in ("ours", "fork"))
    assert list(ci.run(ours)[0].jobs) == ["compile", "check"]
    assert list(ci.run(fork)[0].jobs) == ["cost-pipeline"]
