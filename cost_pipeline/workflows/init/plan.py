"""Decides what the CI files will say."""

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
from cost_pipeline.platforms.registry import PLATFORMS
from cost_pipeline.render.setup import Setup, Tier
from cost_pipeline.settings import SETTINGS_FILE, load_settings
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.settings.sources import parse_yaml, read_file
from cost_pipeline.workflows.init import survey
from cost_pipeline.workflows.init.dbt_install import find_dbt_install
from cost_pipeline.workflows.init.variables import project_texts, variables_in

PROFILE_DIR = ".ci-profile"
_PLAIN_NAME = re.compile(r"[\w.][\w./+-]*")
_PLAIN_FOLDER = re.compile(r"[\w./+ -]+")
_BUCKETS = ("gs", "s3")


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
    dbt_v2: str | None = None


def plan(git: Git, project_dir: Path, profile: str, options: InitOptions) -> Setup:
    folder = project_dir.relative_to(git.root.resolve()).as_posix()
    file = profiles_file(None, project_dir)
    target, output = _output(file, profile, options)
    adapter = options.adapter or output.get("type")
    keyless_adapters = {name: p.keyless_ci for name, p in PLATFORMS.items() if p.keyless_ci}
    if not adapter:
        raise InputError(
            f"{file} has no profile `{profile}`, so the warehouse is not known.",
            f"Name it with --adapter, as {' or '.join(keyless_adapters)}.",
        )
    with_dry_runs = {name: each.title for name, each in PLATFORMS.items() if each.estimator}
    if options.tier == "dry-run" and adapter not in with_dry_runs:
        titles = " or ".join(with_dry_runs.values())
        raise InputError(f"Only {titles} has dry runs.", "Use --tier metadata.")
    in_repository = file.parent == project_dir and target in _outputs(file, profile)
    ci = keyless_adapters[adapter]() if adapter in keyless_adapters else None
    keyless = ci is not None and not (in_repository and options.tier == "slim")
    if not (keyless or in_repository):
        raise InputError(
            f"CI needs a profiles.yml with the target `{target}` beside dbt_project.yml.",
            "Add one that reads its secrets with env_var(), or name another with --target.",
        )
    warehouse = ci.target(output) if ci and keyless else {}
    required = project_settings(project_dir).get("require-dbt-version")
    dbt = find_dbt_install(git.root, folder, _plain(adapter, "adapter"), required, options.dbt_v2)
    sign_in = None
    if ci and (keyless or ci.is_keyless(output)):
        sign_in = ci.sign_in(None if dbt.is_v2 else dbt.adapter_versions)
    host, repository = survey.origin(git)
    forge = options.forge or survey.forge(git, host)
    # Of two entries for one name the later wins, and the profile knows best what is a secret.
    variables = [
        *variables_in(project_texts(git, folder), forge),
        *variables_in(
            map(str, (warehouse if keyless else output).values()), forge, secret=not keyless
        ),
        *(sign_in.variables if sign_in else ()),
    ]
    baselines, bucket = _baselines(git, options)
    location = str(output.get("location", ""))
    return Setup(
        forge=forge,
        repository=repository,
        api_url=survey.api_url(forge, host),
        branch=_plain(options.branch or survey.default_branch(git), "branch"),
        folder=_plain(folder, "folder", _PLAIN_FOLDER),
        name=project_prefix(folder),
        adapter=adapter,
        target=_plain(target, "target"),
        tier=options.tier,
        sensors=options.sensors,
        sign_in=sign_in,
        profiles_dir=PROFILE_DIR if keyless else ".",
        package=options.package or _installed_from(),
        stage=survey.gitlab_stage(git.root / survey.GITLAB_FILE),
        region=location if _PLAIN_NAME.fullmatch(location) else "US",
        warehouse=warehouse,
        install_dbt=dbt.script,
        dbt_is_pinned=dbt.is_pinned,
        dbt_v2=dbt.is_v2,
        baselines=baselines,
        bucket=bucket,
        variables=tuple({variable.name: variable for variable in variables}.values()),
    )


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
