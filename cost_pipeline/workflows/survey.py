"""What `init` reads from a repository: its project, its forge and how it installs dbt."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Literal

import yaml

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.settings.sources import read_file

GITLAB_FILE = ".gitlab-ci.yml"
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([^:/]+)(?::\d+)?[:/]/?(.+?)(?:\.git)?/?")
REQUIRED_VARIABLE = re.compile(r"""env_var\(\s*['"](\w+)['"]\s*\)""")


def only_project(git: Git) -> Path:
    if Path("dbt_project.yml").exists():
        return Path()
    files = [Path(file) for file in git.files() if Path(file).name == "dbt_project.yml"]
    folders = [file.parent for file in files if "dbt_packages" not in file.parts]
    if len(folders) != 1:
        found = ", ".join(map(str, folders))
        raise InputError(
            f"The repository has several dbt projects: {found}."
            if folders
            else "The repository has no dbt_project.yml.",
            "Name the project's folder with --project-dir; run `init` once for each.",
        )
    return git.root / folders[0]


def project_variables(git: Git, folder: str) -> set[str]:
    """dbt cannot parse the project without these. The forges set their own."""
    files = (Path(file) for file in git.files() if file.endswith((".sql", ".yml", ".yaml")))
    texts = (
        read_file(git.root / file).decode(errors="replace")
        for file in files
        if file.is_relative_to(folder) and file.name != "profiles.yml"
        if (git.root / file).is_file()
    )
    names = {name for text in texts for name in REQUIRED_VARIABLE.findall(text)}
    return {name for name in names if not name.startswith(("GITHUB_", "CI_"))}


def dbt_requirement(git: Git, folder: str, adapter: str) -> str:
    """The team's own pins, so that CI compiles as production does."""
    for file in (Path(folder, "requirements.txt"), Path("requirements.txt")):
        if (git.root / file).is_file():
            names = read_file(git.root / file).lower().replace(b"_", b"-")
            if f"dbt-{adapter}".encode() in names:
                return f"-r {shlex.quote(file.as_posix())}"
    return f"dbt-core dbt-{adapter}"


def origin(git: Git) -> tuple[str, str]:
    with suppress(CostPipelineError):
        if remote := _REMOTE.fullmatch(git.run("remote", "get-url", "origin")):
            return remote[1].lower(), remote[2]
    return "", "OWNER/NAME"


def forge(git: Git, host: str) -> Literal["github", "gitlab"]:
    return "gitlab" if "gitlab" in host or (git.root / GITLAB_FILE).exists() else "github"


def api_url(forge: str, host: str) -> str | None:
    if host in ("", "github.com", "gitlab.com"):
        return None
    if host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"https://{host}/api/{'v3' if forge == 'github' else 'v4'}"


def default_branch(git: Git) -> str:
    name = git.run("rev-parse", "--abbrev-ref", git.default_branch())
    return name.removeprefix("origin/")


def gitlab_stage(file: Path) -> str:
    # The base loader, because GitLab's own tags, such as `!reference`, mean nothing to PyYAML.
    with suppress(OSError, yaml.YAMLError, TypeError, KeyError, IndexError):
        stages = yaml.load(file.read_bytes(), yaml.BaseLoader)["stages"]
        return "test" if "test" in stages else str(stages[0])
    return "test"
