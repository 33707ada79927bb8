"""What `init` reads from a repository: its variables, its forge and how it installs dbt."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Literal

import yaml
from packaging.specifiers import SpecifierSet

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.settings.sources import read_file

GITLAB_FILE = ".gitlab-ci.yml"
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([^:/]+)(?::\d+)?[:/]/?(.+?)(?:\.git)?/?")
_PIN = re.compile(r"==\s*\d+(?:\.\d+)*\.\*|(?:[<>=]=|[<>])\s*\d+(?:\.\d+)*|~=\s*\d+(?:\.\d+)+")
REQUIRED_VARIABLE = re.compile(r"""env_var\(\s*['"](\w+)['"]\s*\)""")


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


def dbt_requirement(git: Git, folder: str, adapter: str) -> tuple[str, SpecifierSet]:
    """What pip is given, and the adapter's versions: the team's own pins, as production has."""
    for file in (Path(folder, "requirements.txt"), Path("requirements.txt")):
        if (git.root / file).is_file():
            text = read_file(git.root / file).decode(errors="replace").lower().replace("_", "-")
            if line := re.search(rf"(?m)^[^#\n]*?dbt-{adapter}(?:\[.*?\])?(.*)", text):
                pins = SpecifierSet(",".join(_PIN.findall(line[1].partition(";")[0])))
                return f"-r {shlex.quote(file.as_posix())}", pins
    return f"dbt-core dbt-{adapter}", SpecifierSet()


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
