"""What `init` reads from a repository: its forge, its branch and its CI stages."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import yaml

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError

GITLAB_FILE = ".gitlab-ci.yml"
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([^:/]+)(?::\d+)?[:/]/?(.+?)(?:\.git)?/?")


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
