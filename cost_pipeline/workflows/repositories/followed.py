"""A repository that the sensors follow: its forge, our clone of it, and its compiler."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from cost_pipeline.checkout.compiles import compile_commit
from cost_pipeline.checkout.dbt import DbtOptions
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.forges import clone
from cost_pipeline.forges.github import GitHub
from cost_pipeline.forges.gitlab import GitLab
from cost_pipeline.forges.local import LocalForge
from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline.forges.protocol import Forge, PullRequest
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.project import Project
from cost_pipeline.platforms.registry import PLATFORMS
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import ProjectSettings, RepositorySettings
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.store.state.records import Place
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.repositories.clones import clone_of
from cost_pipeline.workflows.repositories.compile_facts import at_commit
from cost_pipeline.workflows.repositories.project_scope import ProjectScope


@dataclass(frozen=True)
class Followed:
    settings: Settings
    repository: RepositorySettings

    @property
    def slug(self) -> str:
        return self.folder.name

    @property
    def folder(self) -> Path:
        return self.clone.root.parent

    @property
    def state(self) -> State:
        return State(self.settings.home)

    @property
    def clone(self) -> Git:
        return clone_of(self.settings.home, self.repository)

    @cached_property
    def forge(self) -> Forge:
        repository = self.repository
        if repository.path is not None:
            return LocalForge(repository.path, repository.branches, self.folder)
        token = read_secret(_token_variable(repository), "token_variable")
        if repository.forge == "gitlab":
            return GitLab(repository.name, token, repository.api_url)
        return GitHub(repository.name, token, repository.api_url, repository.login)

    def place(self, project: ProjectSettings) -> Place:
        return Place(self.repository.name, project.folder)

    def fetch(self, pull: PullRequest | None = None) -> Git:
        """Update the followed branches, and a pull request's head."""
        refs = {f"refs/heads/{name}": f"refs/heads/{name}" for name in self.repository.branches}
        if pull:
            refs[self.forge.pull_ref(pull)] = f"refs/pulls/{pull.number}"
        return clone.fetch(self.clone.root, self.forge.remote(), refs)

    def lock(self, name: str) -> FileLock:
        return FileLock(self.folder / f"{name}.lock")

    def compile(self, git: Git, project: ProjectSettings, commit: str, *, catalog: bool) -> Project:
        repository = self.repository
        options = DbtOptions(
            executable=repository.dbt,
            target=project.target,
            profiles_dir=repository.profiles_dir,
            # A local profile's relative paths, such as a DuckDB file's, start in the working tree.
            working_dir=repository.path and repository.path.resolve() / project.folder,
            catalog=catalog,
            hidden_variables=self._secret_variables(),
        )
        # In turn, because some adapters lock their database.
        with self.lock("compile"):
            cache = self.settings.home / "compiles"
            compiled = compile_commit(git, commit, project.folder, options, cache)
            return at_commit(load_project(compiled.target_dir, compiled.project_dir), commit)

    def cloud_run(self, job: int, commit: str, into: Path | None = None) -> str | None:
        """The id of a dbt Cloud job's finished run of a commit, whose artifacts go `into`."""
        from cost_pipeline.platforms.dbt_cloud.artifacts import download_artifacts, find_ci_run
        from cost_pipeline.platforms.dbt_cloud.client import DbtCloud

        if self.settings.dbt_cloud is None:
            raise InputError(
                f"{self.repository.name} names a dbt Cloud job, but `dbt_cloud` is not set.",
                "Add that section with your `account_id`.",
            )
        cloud = DbtCloud(self.settings.dbt_cloud)
        run = find_ci_run(cloud, commit, job_id=job)
        if run is None or not run.finished or (into and not download_artifacts(cloud, run, into)):
            return None
        return str(run.id)

    def _secret_variables(self) -> tuple[str, ...]:
        """Those that are ours alone, which the user's dbt must not see."""
        settings = self.settings
        forges = map(_token_variable, settings.repositories)
        services = (platform.own_token_variable(settings) for platform in PLATFORMS.values())
        return (*forges, *filter(None, services), *settings.alerts.webhook_variables)


def locate(settings: Settings, place: str) -> tuple[Followed, ProjectSettings]:
    """The repository and project that a `Place` names."""
    for followed in (Followed(settings, repository) for repository in settings.repositories):
        for project in followed.repository.projects:
            if str(followed.place(project)) == place:
                return followed, project
    raise InputError(f"{place} is no longer followed.", "Add it to `repositories` again.")


def test_connection(settings: Settings, repository: RepositorySettings) -> str:
    """Make each read that the sensors make, and ask whether each of their writes is allowed."""
    followed = Followed(settings, repository)
    pulls = followed.forge.open_pull_requests()
    followed.fetch()
    followed.forge.recent_artifacts(manifest_artifact(repository.projects[0].folder))
    for pull in pulls[:1]:
        followed.forge.own_comments(pull.number)
    scope = ProjectScope(followed.clone, repository.projects[0].folder)
    policy = scope.with_policy(settings, f"refs/heads/{repository.branches[0]}")
    writes = followed.forge.test_writes(next(iter(pulls), None), issues=policy.ci.file_issues)
    return f"read the code, the artifacts and {len(pulls)} open pull requests; {writes}"


def _token_variable(repository: RepositorySettings) -> str:
    return repository.token_variable or f"{repository.forge.upper()}_TOKEN"
