"""What GitHub Actions or GitLab CI says about the job that we are running in."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cost_pipeline.errors import InputError
from cost_pipeline.forges.github import BRANCH_EVENTS, GitHub
from cost_pipeline.forges.gitlab import GitLab
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.settings.secrets import read_secret


@dataclass(frozen=True)
class CiRun:
    system: Literal["github", "gitlab"]
    kind: Literal["branch", "pull_request", "queue"]
    repository: str
    forge: Forge | None
    """None when the job has no token."""
    branch: str
    """The branch that was pushed to, or the base branch."""
    number: int = 0
    title: str = ""
    head: str = ""
    is_outsider: bool = False
    """A fork or Dependabot. Their runs get no credentials, so they cannot compile."""
    label: str | None = None
    """The label whose setting started this run."""
    before: str | None = None
    """The branch's commit before this push."""
    default_branch: str | None = None
    is_public: bool = False

    def require_forge(self) -> Forge:
        if self.forge is None:
            raise InputError(
                f"{self.system.upper()}_TOKEN is not set, so CI's artifacts cannot be read.",
                "Pass the token to this step, or keep baselines in a bucket (`ci.baselines`).",
            )
        return self.forge


def detect() -> CiRun | None:
    try:
        if os.environ.get("GITHUB_ACTIONS"):
            return _github(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))
        return _gitlab() if os.environ.get("GITLAB_CI") else None
    except (KeyError, ValueError) as error:
        raise InputError(
            f"CI's variables or event file are incomplete: {error!r}.",
            "Run this for a push to a branch, a pull request or a merge queue.",
        ) from None


def _token(variable: str) -> str | None:
    return read_secret(variable, "the job's variables") if os.environ.get(variable) else None


def _github(payload: dict[str, Any]) -> CiRun:
    env = os.environ
    event, name, token = env["GITHUB_EVENT_NAME"], env["GITHUB_REPOSITORY"], _token("GITHUB_TOKEN")
    login = env.get("COST_PIPELINE_LOGIN")
    forge = GitHub(name, token, env.get("GITHUB_API_URL"), login) if token else None
    if event == "pull_request":
        pull = payload["pull_request"]
        is_fork = (pull["head"]["repo"] or {}).get("id") != pull["base"]["repo"]["id"]
        is_bot = pull["user"]["login"] == "dependabot[bot]"
        return CiRun(
            "github",
            "pull_request",
            name,
            forge,
            pull["base"]["ref"],
            number=pull["number"],
            title=pull["title"],
            head=pull["head"]["sha"],
            is_outsider=is_fork or is_bot,
            label=payload["label"]["name"] if payload["action"] == "labeled" else None,
        )
    if event == "merge_group":
        group = payload["merge_group"]
        branch = group["base_ref"].removeprefix("refs/heads/")
        # A queue that rebases leaves no number in its commits' messages.
        entry = re.search(r"/pr-(\d+)-\w+$", group["head_ref"])
        number = int(entry[1]) if entry else 0
        return CiRun("github", "queue", name, forge, branch, number, head=group["head_sha"])
    if event in BRANCH_EVENTS and env["GITHUB_REF"].startswith("refs/heads/"):
        branch = env["GITHUB_REF"].removeprefix("refs/heads/")
        repository = payload.get("repository", {})
        return CiRun(
            "github",
            "branch",
            name,
            forge,
            branch,
            before=payload.get("before"),
            default_branch=repository.get("default_branch"),
            is_public=repository.get("private") is False,
        )
    raise InputError(
        f"This does not run for `{event}` on {env['GITHUB_REF']}.",
        "Use `pull_request`, `merge_group` or a push to a branch. Under `pull_request_target` or "
        "`workflow_run`, compiling a pull request would hand its author your secrets.",
    )


def _gitlab() -> CiRun:
    env, token = os.environ, _token("GITLAB_TOKEN")
    # A fork's pipeline runs in the fork, but its merge request is in the parent.
    name = env.get("CI_MERGE_REQUEST_PROJECT_PATH") or env["CI_PROJECT_PATH"]
    forge = GitLab(name, token, env["CI_API_V4_URL"]) if token else None
    if env["CI_PIPELINE_SOURCE"] != "merge_request_event":
        return CiRun(
            "gitlab",
            "branch",
            name,
            forge,
            env["CI_COMMIT_BRANCH"],
            before=env.get("CI_COMMIT_BEFORE_SHA"),
            default_branch=env.get("CI_DEFAULT_BRANCH"),
            is_public=env.get("CI_PROJECT_VISIBILITY") == "public",
        )
    source, target = env["CI_MERGE_REQUEST_SOURCE_PROJECT_ID"], env["CI_MERGE_REQUEST_PROJECT_ID"]
    return CiRun(
        "gitlab",
        "queue" if env.get("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train" else "pull_request",
        name,
        forge,
        env["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"],
        number=int(env["CI_MERGE_REQUEST_IID"]),
        title=env.get("CI_MERGE_REQUEST_TITLE", ""),
        # Empty unless the pipeline runs on a trial merge.
        head=env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env["CI_COMMIT_SHA"],
        is_outsider=source != target,
    )
