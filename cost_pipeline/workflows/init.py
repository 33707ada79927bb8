"""Read an existing dbt project, and write the settings and CI files that guard it."""

import json
import re
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Literal

from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.packages import project_settings
from cost_pipeline.checkout.profile import profiles_file
from cost_pipeline.errors import InputError
from cost_pipeline.forges.names import project_prefix
from cost_pipeline.render.setup import Setup, Tier, render_profile, render_setup_file
from cost_pipeline.settings import SETTINGS_FILE, load_settings
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.settings.sources import parse_yaml, read_file
from cost_pipeline.workflows import survey

_PROFILE_DIR = ".ci-profile"
_SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|KEY|SALT", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w.][\w./+-]*")
_PLAIN_FOLDER = re.compile(r"[\w./+ -]+")
# For each key of a keyless profile: its other spelling, and the CI variable if we cannot read it.
_KEYLESS = {
    "bigquery": {
        "project": ("database", "GCP_PROJECT"),
        "dataset": ("schema", "DBT_DATASET"),
        "location": ("location", None),
    },
    "databricks": {
        "host": ("host", "DATABRICKS_HOST"),
        "http_path": ("http_path", "DATABRICKS_HTTP_PATH"),
        "catalog": ("database", None),
        "schema": ("schema", "DBT_SCHEMA"),
    },
}
_BUCKETS = {
    "gs": ("GCP_WORKLOAD_IDENTITY_PROVIDER", "GCP_SERVICE_ACCOUNT", "GCP_BASELINES_WRITER"),
    "s3": ("AWS_REGION", "AWS_BASELINES_READER", "AWS_BASELINES_WRITER"),
}
_SIGN_IN = {
    "bigquery": ("GCP_WORKLOAD_IDENTITY_PROVIDER", "GCP_SERVICE_ACCOUNT"),
    "databricks": ("DATABRICKS_HOST", "DATABRICKS_CLIENT_ID"),
}


@dataclass(frozen=True)
class InitOptions:
    project_dir: Path | None = None
    forge: Literal["github", "gitlab"] | None = None
    tier: Tier = "metadata"
    branch: str | None = None
    target: str | None = None
    adapter: str | None = None
    package: str | None = None
    baselines: str | None = None
    sensors: bool = False
    force: bool = False


@dataclass(frozen=True)
class Initialized:
    written: list[str]
    kept: list[str]
    steps: list[str]
    """What is left for a person to do."""


def initialize(options: InitOptions) -> Initialized:
    git = Git.containing(options.project_dir or Path())
    project_dir = (options.project_dir or survey.only_project(git)).resolve()
    profile = str(project_settings(project_dir).get("profile", "default"))
    setup = _plan(git, project_dir, profile, options)
    files = {SETTINGS_FILE: render_setup_file("settings", setup)}
    if setup.profiles_dir == _PROFILE_DIR:
        files[Path(setup.folder, _PROFILE_DIR, "profiles.yml").as_posix()] = render_profile(
            profile, setup
        )
    steps = _steps(setup)
    if setup.forge == "github":
        workflow = f".github/workflows/{setup.name}"
        files[f"{workflow}.yml"] = render_setup_file("github_pull_request", setup)
        files[f"{workflow}-baseline.yml"] = render_setup_file("github_merge", setup)
    else:
        jobs = f".gitlab/{setup.name}.yml"
        files[jobs] = render_setup_file("gitlab", setup)
        if not (git.root / survey.GITLAB_FILE).exists():
            files[survey.GITLAB_FILE] = f"include:\n  - local: {jobs}\n"
        elif jobs.encode() not in read_file(git.root / survey.GITLAB_FILE):
            steps.insert(0, f"Add `- local: {jobs}` under `include:` in {survey.GITLAB_FILE}.")

    # The settings file may hold much more than we would write, so it is never replaced.
    replaceable = files.keys() - {SETTINGS_FILE} if options.force else set()
    kept = [name for name in files if (git.root / name).exists() and name not in replaceable]
    if setup.sensors and SETTINGS_FILE in kept:
        steps.insert(0, f"List this project under `repositories` in {SETTINGS_FILE}.")
    if options.baselines and SETTINGS_FILE in kept:
        steps.insert(0, f"Set `ci.baselines` to {options.baselines} in {SETTINGS_FILE}.")
    written = [name for name in files if name not in kept]
    for name in written:
        (git.root / name).parent.mkdir(parents=True, exist_ok=True)
        (git.root / name).write_text(files[name], "utf-8")
    return Initialized(written, kept, steps)


def _plan(git: Git, project_dir: Path, profile: str, options: InitOptions) -> Setup:
    folder = project_dir.relative_to(git.root.resolve()).as_posix()
    file = profiles_file(None, project_dir)
    target, output = _output(file, profile, options)
    adapter = options.adapter or output.get("type")
    if not adapter:
        raise InputError(
            f"{file} has no profile `{profile}`, so the warehouse is not known.",
            "Name it with --adapter bigquery or --adapter databricks.",
        )
    if options.tier == "dry-run" and adapter != "bigquery":
        raise InputError("Only BigQuery has dry runs.", "Use --tier metadata.")
    in_repository = file.parent == project_dir and target in _outputs(file, profile)
    keyless = adapter in _KEYLESS and not (in_repository and options.tier == "slim")
    if not (keyless or in_repository):
        raise InputError(
            f"CI needs a profiles.yml with the target `{target}` beside dbt_project.yml.",
            "Add one that reads its secrets with env_var(), or name another with --target.",
        )
    warehouse = _warehouse(adapter, output) if keyless else {}
    sign_in = keyless or (adapter == "bigquery" and output.get("method") == "oauth")
    variables = _variables(warehouse) + (_SIGN_IN[adapter] if keyless else ())
    secrets = () if keyless else _variables(output)
    needed = survey.project_variables(git, folder).difference(secrets, variables)
    secrets += tuple(sorted(name for name in needed if _SECRET_NAME.search(name)))
    variables += tuple(sorted(needed.difference(secrets)))
    baselines, bucket = _baselines(git, options)
    location = str(output.get("location", ""))
    host, repository = survey.origin(git)
    forge = options.forge or survey.forge(git, host)
    return Setup(
        forge=forge,
        repository=repository,
        api_url=survey.api_url(forge, host),
        branch=_plain(options.branch or survey.default_branch(git), "branch"),
        folder=_plain(folder, "folder", _PLAIN_FOLDER),
        name=project_prefix(folder),
        adapter=_plain(adapter, "adapter"),
        target=_plain(target, "target"),
        tier=options.tier,
        sensors=options.sensors,
        sign_in=sign_in,
        profiles_dir=_PROFILE_DIR if keyless else ".",
        package=options.package or _installed_from(),
        stage=survey.gitlab_stage(git.root / survey.GITLAB_FILE),
        region=location if _PLAIN_NAME.fullmatch(location) else "US",
        warehouse=warehouse,
        dbt=survey.dbt_requirement(git, folder, adapter),
        baselines=baselines,
        bucket=bucket,
        secrets=tuple(dict.fromkeys(secrets)),
        variables=tuple(dict.fromkeys(variables)),
    )


def _steps(setup: Setup) -> list[str]:
    variables = [
        *setup.variables,
        *(_SIGN_IN[setup.adapter] if setup.sign_in else ()),
        *(["GCP_PROJECT"] if setup.tier == "dry-run" else ()),
        *_BUCKETS.get(setup.bucket, ()),
    ]
    steps = {
        f"Let the repository's CI sign in to {setup.adapter} with workload identity federation, as "
        "an account that can only read (docs/security.md lists the grants).": setup.sign_in,
        f"Set the CI variables {', '.join(dict.fromkeys(variables))}.": bool(variables),
        f"Set the CI secrets {', '.join(setup.secrets)}.": bool(setup.secrets),
        f"Let only {setup.branch}'s own runs sign in as the writer of the bucket, and pull "
        "requests as an account that can only read it.": bool(setup.bucket),
        "Set the CI variable COST_PIPELINE_PACKAGE to where cost-pipeline installs from, such as "
        "git+https://HOST/OWNER/cost-pipeline@COMMIT. Forks see no variables: for them, give it "
        "as --package.": not setup.package,
        "With a merge queue, set the CI variable COST_PIPELINE_LOGIN to the account that the "
        "sensors comment as.": setup.sensors and setup.forge == "github",
        "Set GITLAB_TOKEN, masked, unprotected and scoped to the environment `cost-pipeline`, to a "
        "project access token with the `api` scope.": setup.forge == "gitlab",
        f"Merge these files into {setup.branch}, which stores the first baseline.": True,
        "Start the pipeline with these settings and the forge's token.": setup.sensors,
        f"Make the status `{setup.name}` a required check.": setup.forge == "github",
    }
    return [step for step, applies in steps.items() if applies]


def _outputs(file: Path, profile: str) -> dict[str, Any]:
    """Unrendered, so that no variable's value can reach the files that we write."""
    entry = parse_yaml(read_file(file), str(file)).get(profile) if file.exists() else None
    outputs = entry.get("outputs") if isinstance(entry, dict) else None
    return outputs if isinstance(outputs, dict) else {}


def _output(file: Path, profile: str, options: InitOptions) -> tuple[str, dict[str, Any]]:
    outputs = {k: v for k, v in _outputs(file, profile).items() if isinstance(v, dict)}
    usual = ("ci",) if options.tier == "slim" else ("prod", "production", "prd")
    target = options.target or next((name for name in usual if name in outputs), usual[0])
    # Another target names the adapter, but its datasets are not production's.
    other = {"type": next((output.get("type") for output in outputs.values()), None)}
    return target, outputs.get(target, other)


def _warehouse(adapter: str, output: dict[str, Any]) -> dict[str, Any]:
    keys = {
        key: output.get(key)
        or output.get(alias)
        or (variable and f"{{{{ env_var('{variable}') }}}}")
        for key, (alias, variable) in _KEYLESS[adapter].items()
    }
    return {key: value for key, value in keys.items() if value}


def _variables(output: dict[str, Any]) -> tuple[str, ...]:
    return tuple(survey.REQUIRED_VARIABLE.findall(" ".join(map(str, output.values()))))


def _baselines(git: Git, options: InitOptions) -> tuple[str, str]:
    """Where they are kept, and the kind of bucket that the jobs must sign in to."""
    file = git.root / SETTINGS_FILE
    ci = load_settings(file).ci if file.exists() else CiSettings()
    where = options.baselines or ci.baselines
    schemes = (url.partition("://")[0] for url in (where, ci.usage or ""))
    if options.baselines and options.baselines.partition("://")[0] not in _BUCKETS:
        raise InputError(
            f"`init` cannot sign in to {options.baselines}.",
            "Give a gs:// or s3:// URL, or set `ci.baselines` and the jobs' credentials yourself.",
        )
    return where, next((scheme for scheme in schemes if scheme in _BUCKETS), "")


def _installed_from() -> str | None:
    """The git URL that this very copy came from, unless it holds a password."""
    origin = json.loads(distribution("cost-pipeline").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin and re.fullmatch(r"https://[^@]+", origin["url"]):
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return None


def _plain(name: str, what: str, pattern: re.Pattern[str] = _PLAIN_NAME) -> str:
    if not pattern.fullmatch(str(name)):
        raise InputError(
            f"The {what} {name!r} has characters that a CI script would misread.",
            "Use letters, digits and `_ . / + -`.",
        )
    return name
