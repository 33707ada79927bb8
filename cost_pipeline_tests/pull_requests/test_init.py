import itertools
import re
import shutil
import subprocess
import sys
import tomllib

import jsonschema
import pytest
import yaml
from check_jsonschema.builtin_schemas import get_builtin_schema
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cost_pipeline.errors import InputError
from cost_pipeline.settings import load_settings
from cost_pipeline.workflows.init.plan import InitOptions
from cost_pipeline.workflows.init.run import initialize
from cost_pipeline_tests.pull_requests.runners import ROOT, Outcome, Runner
from cost_pipeline_tests.pull_requests.shop import SHOP, git, write

PROFILES = {
    "bigquery": {"method": "service-account", "keyfile_json": "s3cret", "project": "acme-prod"},
    "databricks": {"host": "acme.cloud.databricks.com", "token": "s3cret"},
    "snowflake": {"password": "{{ env_var('SNOWFLAKE_PASSWORD') }}"},
}
CHOICES = [
    *itertools.product(PROFILES, ("slim", "metadata"), (False,), (None,)),
    *itertools.product(("bigquery",), ("dry-run",), (False, True), (None, "s3://b/baselines")),
    ("databricks", "metadata", False, "gs://b/baselines"),
]


def repository(folder, adapter="bigquery", project=".", remote="git@github.com:acme/analytics.git"):
    output = {"type": adapter, **PROFILES[adapter]}
    profile = yaml.safe_dump({"shop": {"outputs": {"prod": output, "ci": output}}})
    write(folder / project, SHOP | {"profiles.yml": profile})
    git(folder, "init", "-q", "-b", "master")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    git(folder, "remote", "add", "origin", remote)
    return folder / project


def validate(document, schema):
    jsonschema.Draft7Validator(get_builtin_schema(f"vendor.{schema}")).validate(document)


@pytest.mark.parametrize(
    ("file", "schema"), [("action.yml", "github-actions"), ("templates/gitlab-ci.yml", "gitlab-ci")]
)
def test_the_action_and_the_template_fit_the_forges_schemas(file, schema):
    document = yaml.safe_load((ROOT / file).read_text())
    validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        validate(document | {"runs": {"scirpt": 1}}, schema)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_every_kind_of_workflow_passes_actionlint(tmp_path):
    workflows = []
    for number, (adapter, tier, sensors, baselines) in enumerate(CHOICES):
        root = tmp_path / str(number)
        project = repository(root, adapter, project="my dbt" if number % 2 else ".")
        initialize(InitOptions(project, tier=tier, sensors=sensors, baselines=baselines))
        workflows += root.glob(".github/workflows/*")
    assert len(workflows) == 2 * len(CHOICES)
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("adapter", "tier", "sensors", "baselines"), CHOICES)
def test_every_kind_of_gitlab_job_is_valid_yaml_and_shell(
    tmp_path, adapter, tier, sensors, baselines
):
    project = repository(tmp_path, adapter, remote="https://gitlab.acme.test/data/dbt/analytics")
    initialize(InitOptions(project, tier=tier, sensors=sensors, baselines=baselines))
    jobs = yaml.safe_load((tmp_path / ".gitlab/cost-pipeline.yml").read_text())
    validate(jobs, "gitlab-ci")
    assert ("cost-pipeline-check" in jobs) != sensors
    for job in jobs.values():
        assert (job.get("before_script") == []) == ("environment" in job)
        subprocess.run(["bash", "-n"], input="\n".join(job["script"]), text=True, check=True)
    for followed in load_settings(tmp_path / "cost-pipeline.yml").repositories:
        assert (followed.name, followed.branches) == ("data/dbt/analytics", ("master",))
        assert followed.api_url == "https://gitlab.acme.test/api/v4"


@pytest.mark.parametrize("adapter", ["bigquery", "databricks"])
def test_the_profile_is_keyless_and_no_secret_is_copied(tmp_path, adapter):
    done = initialize(InitOptions(repository(tmp_path, adapter)))
    written = "".join((tmp_path / name).read_text() for name in done.written)
    assert "s3cret" not in written
    assert set(re.findall(r"secrets\.(\w+)", written)) == {
        "COST_PIPELINE_ARTIFACT_KEY",
        "COST_PIPELINE_PACKAGE_TOKEN",
    }
    assert "id-token: write" in written
    assert "acme" in (tmp_path / ".ci-profile/profiles.yml").read_text()


def test_it_finds_the_project_says_what_it_cannot_know_and_keeps_what_is_there(tmp_path, cli):
    repository(tmp_path, "snowflake", project="transform")
    write(
        tmp_path,
        {"cost-pipeline.yml": "# mine", ".gitlab-ci.yml": "stages: [build]\nx: !reference [a]"},
    )
    done = cli("init", "--tier", "slim", "--force")
    assert "Kept cost-pipeline.yml" in done.stdout
    assert "cannot see production's tables" in " ".join(done.stdout.split())
    assert "SNOWFLAKE_PASSWORD" in done.stdout
    assert "local: .gitlab/cost-pipeline-transform.yml" in done.stdout
    assert (tmp_path / "cost-pipeline.yml").read_text() == "# mine"
    assert 'stage: "build"' in (tmp_path / ".gitlab/cost-pipeline-transform.yml").read_text()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tier": "dry-run"}, "Only BigQuery"),
        ({"target": "staging"}, "profiles.yml with the target `staging`"),
        ({"baselines": "ftp://b"}, "cannot sign in"),
        ({"branch": "main; id"}, "would misread"),
    ],
)
def test_what_could_not_work_is_refused_before_anything_is_written(tmp_path, options, complaint):
    with pytest.raises(InputError, match=complaint):
        initialize(InitOptions(repository(tmp_path, "snowflake"), **options))
    assert git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize("forge", ["github", "gitlab"])
@pytest.mark.parametrize(("scheme", "package"), [("gs", "gcsfs"), ("s3", "s3fs")])
def test_only_the_merge_job_signs_in_as_the_buckets_writer(tmp_path, forge, scheme, package):
    repository(tmp_path, "databricks")
    write(tmp_path, {"cost-pipeline.yml": f"ci: {{baselines: '{scheme}://b/baselines'}}"})
    done = initialize(InitOptions(tmp_path, forge=forge))
    files = (name for name in done.written if "cost-pipeline" in name)
    documents = (yaml.safe_load((tmp_path / name).read_text()) for name in files)
    jobs = {name: str(job) for each in documents for name, job in each.get("jobs", each).items()}
    assert [name[-8:] for name, job in jobs.items() if "BASELINES_WRITER" in job] == ["baseline"]
    own = [job for job in jobs.values() if "uv venv" in job]
    assert [package in job and "id-token" in job.replace("_", "-") for job in own] == [
        True,
        True,
    ]


def test_dbt_gets_the_teams_pins_and_the_variables_that_the_project_reads(tmp_path):
    model = "{{ env_var('REGION') }} {{ env_var('PII_SALT') }} {{ env_var('OPTIONAL', 1) }}"
    project = repository(tmp_path, project="my dbt")
    write(project, {"requirements.txt": "dbt_bigquery==1.9.0", "models/a.sql": model})
    initialize(InitOptions(project))
    workflow = (tmp_path / ".github/workflows/cost-pipeline-my-dbt.yml").read_text()
    assert "pip install --quiet -r 'my dbt/requirements.txt'" in workflow
    assert "REGION: ${{ vars.REGION }}" in workflow
    assert "PII_SALT: ${{ secrets.PII_SALT }}" in workflow
    assert "OPTIONAL: ${{ vars.OPTIONAL }}" in workflow
    assert '[ -n "$OPTIONAL" ] || unset OPTIONAL' in workflow


LOCK = "".join(
    f'[[package]]\nname = "{name}"\nversion = "1.9.{patch}"\n'
    for patch, name in enumerate(("dbt-core", "dbt-bigquery", "dbt-shop"))
)
UV = "uv pip install --quiet --system -r pyproject.toml"
PIP = "python -m pip install --quiet"


@pytest.mark.parametrize(
    ("files", "installs", "is_pinned"),
    [
        ({"uv.lock": LOCK}, f"{PIP} dbt-core==1.9.0 dbt-bigquery==1.9.1", True),
        ({"poetry.lock": LOCK}, f"{PIP} dbt-core==1.9.0 dbt-bigquery==1.9.1", True),
        ({"pyproject.toml": "[project]\ndependencies = ['dbt_bigquery~=1.9']"}, UV, True),
        (
            {"pyproject.toml": "[project.optional-dependencies]\ndbt = ['dbt-bigquery<2']"},
            f"{UV} --extra dbt",
            True,
        ),
        (
            {"pyproject.toml": "[dependency-groups]\ndev = ['dbt-bigquery<2']"},
            f"{UV} --group pyproject.toml:dev",
            True,
        ),
        ({"requirements-dev.txt": "dbt-bigquery"}, f"{PIP} -r requirements-dev.txt", False),
        (
            {"dbt_project.yml": "profile: shop\nrequire-dbt-version: '=1.8.2'"},
            f"{PIP} dbt-core==1.8.2 dbt-bigquery",
            True,
        ),
        ({"pyproject.toml": "[tool.ruff]"}, f"{PIP} dbt-core dbt-bigquery", False),
    ],
)
def test_ci_installs_the_dbt_that_the_project_pins(tmp_path, files, installs, is_pinned):
    write(repository(tmp_path), files)
    done = initialize(InitOptions(tmp_path))
    jobs = yaml.safe_load((tmp_path / ".github/workflows/cost-pipeline.yml").read_text())["jobs"]
    [step] = (step for step in jobs["compile"]["steps"] if step.get("name") == "Install dbt")
    runner, outcome = Runner(None, tmp_path, dbt=None), Outcome()
    echoing = f'if [ "$1" = -c ]; then exec {sys.executable} "$@"; fi; echo python "$@"'
    runner.add_tools(python=echoing, uv='echo uv "$@"')
    runner.shell(step["run"], tmp_path, {}, outcome)
    assert outcome.log.splitlines()[-1] == installs
    assert ("no pinned version" not in str(done.steps)) == is_pinned


def test_dbt_v2_writes_its_catalog_as_it_compiles(tmp_path):
    initialize(InitOptions(repository(tmp_path), dbt_v2="2.0.1"))
    workflow = (tmp_path / ".github/workflows/cost-pipeline-baseline.yml").read_text()
    assert ("--version 2.0.1" in workflow, "--write-catalog" in workflow) == (True, True)
    assert "docs generate" not in workflow


@pytest.mark.parametrize(
    ("forge", "variable", "handed_over"),
    [
        ("github", "GITHUB_TOKEN", "GITHUB_TOKEN: ${{ secrets.DBT_GITHUB_TOKEN || github.token }}"),
        ("gitlab", "GITLAB_TOKEN", 'export GITLAB_TOKEN="$DBT_GITLAB_TOKEN"'),
        ("gitlab", "CI_JOB_TOKEN", "COST_PIPELINE_PACKAGE_TOKEN CI_REPOSITORY_URL"),
    ],
)
def test_a_private_package_gets_a_token_that_cannot_write(tmp_path, forge, variable, handed_over):
    write(repository(tmp_path), {"packages.yml": f"git: {{{{ env_var('{variable}') }}}}"})
    git(tmp_path, "add", ".")
    done = initialize(InitOptions(tmp_path, forge=forge))
    assert handed_over in "".join((tmp_path / name).read_text() for name in done.written)


def test_the_verdicts_pins_are_the_packages_own_dependencies():
    lines = (ROOT / "cost_pipeline/workflows/ci/requirements.txt").read_text().splitlines()[1:]
    pins = dict(line.split("==") for line in lines)
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for need in map(Requirement, declared):
        if not need.name.startswith(("dagster", "dbt-", "mcp", "numpy")):
            assert pins[canonicalize_name(need.name)] in need.specifier
