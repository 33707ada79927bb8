"""The `repositories` section: the dbt projects whose merges and pull requests are followed."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal


@dataclass(frozen=True)
class ProjectSettings:
    path: str = "."
    """The folder that holds `dbt_project.yml`, from the root of the repository."""
    target: str | None = None
    """The production target, for compiling; by default the profile's own."""
    dbt_cloud_ci_job: int | None = None
    """Take pull requests' artifacts from this dbt Cloud job, not from the forge's CI."""
    dbt_cloud_merge_job: int | None = None
    """Take baselines from this dbt Cloud job, not from the forge's CI."""

    @property
    def folder(self) -> str:
        """`path` as git spells it."""
        return str(PurePosixPath(self.path.replace("\\", "/").strip("/")))


@dataclass(frozen=True)
class RepositorySettings:
    name: str
    """`owner/name` on GitHub, `group/project` on GitLab, any short name for a local repository."""
    forge: Literal["github", "gitlab", "local"] = "github"
    """Where the pull requests are. In a `local` repository each branch is one."""
    path: Path | None = None
    """The folder of a `local` repository."""
    api_url: str | None = None
    """The API of GitHub Enterprise (`https://HOST/api/v3`) or your own GitLab (`…/api/v4`)."""
    token_variable: str | None = None
    """The variable that holds the token; by default `GITHUB_TOKEN` or `GITLAB_TOKEN`."""
    login: str | None = None
    """The account that the token posts as; needed only for a GitHub App (`SLUG[bot]`)."""
    branches: tuple[str, ...] = ("main",)
    """The base branches to follow. The first is production, whose merges open items."""
    projects: tuple[ProjectSettings, ...] = (ProjectSettings(),)
    """The dbt projects in the repository."""
    baselines: Literal["artifacts", "compile"] = "artifacts"
    """Take a merge's manifest from CI, compiling only if it never comes; or compile at once."""
    compile_branches: bool = False
    """Compile pull requests here, which runs their code with your credentials. Never forks."""
    catalog: bool = True
    """When compiling a merge, read the warehouse's catalog too (`dbt docs generate`)."""
    dbt: str | None = None
    """The dbt executable for compiling; by default the first outside this environment."""
    profiles_dir: Path | None = None
    """The folder that holds `profiles.yml`, for compiling; by default dbt's own choice."""
    history: int = 1
    """How many of a branch's latest merges get a baseline when it is first followed."""
    interval_seconds: int = 30
    """The time between two looks at the repository."""
    wait_minutes: float = 60
    """How long to wait for CI's artifacts before saying that they never came."""
    run_timeout_minutes: float = 30
    """A run that has not ended after this long counts as lost, and is tried again."""
    silence_seconds: float = 120
    """A run that has logged nothing for this long, and has no process at work, was killed."""
    retry_seconds: float = 60
    """The wait before a failed run is tried again. It doubles with each failure."""

    def __post_init__(self) -> None:
        if (self.forge == "local") != (self.path is not None):
            raise ValueError("`path` and `forge: local` go together; set both or neither")
        if not self.branches or not self.projects:
            raise ValueError("`branches` and `projects` each need at least one entry")
