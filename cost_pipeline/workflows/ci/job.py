"""What both kinds of CI job start from: trusted settings, the baselines and the manifest."""

import dataclasses
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from msgspec.structs import replace

from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.forges import sealing
from cost_pipeline.forges.names import project_prefix
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.platforms.registry import PLATFORMS
from cost_pipeline.render.merges.pushed import Pushed
from cost_pipeline.settings import SETTINGS_FILE, Settings, load_settings
from cost_pipeline.store.remote_files import Folder
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.ci.environment import CiRun
from cost_pipeline.workflows.merges import record
from cost_pipeline.workflows.pull_requests.judge import find_baseline
from cost_pipeline.workflows.push import push_project
from cost_pipeline.workflows.repositories import provenance
from cost_pipeline.workflows.repositories.baseline_stores import (
    ArtifactBaselines,
    BaselineStore,
    FolderBaselines,
    Found,
    StateBaselines,
)
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

_POLL_SECONDS = 15
_JUST_LANDED = timedelta(hours=1)


@dataclass(frozen=True)
class Job:
    run: CiRun
    scope: ProjectScope
    settings: Settings
    target: Path
    out: Path
    commit: str
    """What is checked out."""
    tip: str
    """The base branch's newest commit, whose settings hold."""

    @classmethod
    def start(cls, run: CiRun, project_dir: Path, target: Path, out: Path) -> "Job":
        scope = ProjectScope.of(project_dir)
        commit = scope.git.resolve("HEAD")
        tip = commit
        if run.kind != "branch":
            tip = scope.git.resolve(f"refs/remotes/origin/{run.branch}")
        scope = ProjectScope(scope.git, scope.folder, _guarded(scope.git.files(tip)))
        return cls(run, scope, _settings_at(scope, tip), target, out, commit, tip)

    def trusted_settings(self) -> Settings:
        """The settings, once it is clear that no file they lead to is the pull request's."""
        _refuse_writable(self.scope, self.settings.home)
        return self.scope.with_context_file(self.settings, self.tip)

    @property
    def is_exposed(self) -> bool:
        """Anyone can download and read the baseline that this job saves."""
        in_artifacts = self.settings.ci.baselines == "artifacts"
        return in_artifacts and self.run.is_public and not sealing.has_key()

    @property
    def baselines(self) -> BaselineStore:
        where = self.settings.ci.baselines
        if where == "artifacts":
            forge = self.run.require_forge()
            return ArtifactBaselines(
                forge, self.scope.folder, self.run.branch, self.out, self.is_exposed
            )
        if where == "store":
            return StateBaselines(State(self.settings.home))
        if "://" not in where or where.startswith("file://"):
            _refuse_writable(self.scope, Path(where.removeprefix("file://")).expanduser())
        return FolderBaselines(Folder(where))

    def stamp(self) -> provenance.Stamp:
        """With no stamp the manifest is this job's own work, which its files then bear out."""
        [entry] = self.scope.git.first_parent_log(self.commit, limit=1)
        provenance.refuse_planted(self.scope, self.target, self.commit)
        for name in provenance.MANIFEST_FILES:
            sealing.unseal(self.target / name)
        if (self.target / provenance.STAMP_FILE).exists():
            provenance.require_commit(provenance.read_stamp(self.target), self.commit)
        return provenance.Stamp(self.commit, entry.parents)

    def await_baseline(self, commit: str) -> Found | None:
        """The job of a merge that has only just landed may still be running."""
        scope, baselines = self.scope, self.baselines
        deadline = time.monotonic() + self.settings.ci.wait_minutes * 60
        found = find_baseline(baselines, scope, commit)
        if found or not self._is_on_its_way(commit):
            return found
        while found is None and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(_POLL_SECONDS, left))
            found = find_baseline(baselines, scope, commit)
        return found

    def _is_on_its_way(self, commit: str) -> bool:
        [entry] = self.scope.git.first_parent_log(commit, limit=1)
        name = self.scope.name(commit)
        if name is None or datetime.now(UTC) - entry.committed_at > _JUST_LANDED:
            return False
        # If no commit before it has one either, baselines are not being kept yet.
        return bool(self.baselines.find(name, self.scope.line(commit, limit=record.LONGEST_GAP)))


def store_merge(job: Job) -> Pushed:
    run, scope, settings = job.run, job.scope, job.trusted_settings()
    job.stamp()
    if job.is_exposed and _reads_variables(scope, job.commit):
        raise InputError(
            "This repository is public, and its baseline would show the values of env_var().",
            f"Set the secret {sealing.KEY_VARIABLE} to a long random text and pass it to this "
            "step, or keep baselines in a bucket (`ci.baselines`).",
        )
    project = scope.load(job.target, job.commit)
    if run.before and scope.git.find(run.before):
        job.await_baseline(run.before)
    merge = record.describe(scope, job.commit, project.name, run.branch, run.forge)
    production = settings.ci.production_branch or run.default_branch or run.branch
    merge = replace(merge, repository=run.repository, is_production=run.branch == production)
    pushed = push_project(settings, job.baselines, merge, project, scope, run.forge)
    if job.is_exposed and settings.ci.usage:
        left_out = (
            "This repository is public, so the usage file was left out and costs will be unknown. "
            f"Set the secret {sealing.KEY_VARIABLE} to encrypt it."
        )
        pushed = replace(pushed, warnings=(*pushed.warnings, left_out))
    return pushed


def _reads_variables(scope: ProjectScope, commit: str) -> bool:
    with suppress(CostPipelineError):  # `git grep` fails when it finds nothing.
        return bool(scope.git.run("grep", "-le", "env_var", commit, "--", scope.folder))
    return False


def _settings_at(scope: ProjectScope, commit: str) -> Settings:
    if os.environ.get("COST_PIPELINE_CONFIG"):
        raise InputError(
            "COST_PIPELINE_CONFIG is set, but CI takes its settings only from the base branch.",
            f"Unset it, and commit them as {SETTINGS_FILE} at the root or beside dbt_project.yml.",
        )
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, SETTINGS_FILE)
        file.write_text(yaml.safe_dump(scope.written_settings(commit)))
        try:
            settings = load_settings(file)
        except InputError as error:
            origin = f"{SETTINGS_FILE} at {commit[:12]}"
            raise InputError(error.cause.replace(str(file), origin), error.fix) from None
    disconnected: dict[str, Any] = {
        name: None for name, each in PLATFORMS.items() if each.estimator
    }
    return settings if settings.ci.dry_runs else dataclasses.replace(settings, **disconnected)


def _guarded(files: list[str]) -> tuple[str, ...]:
    """The dbt projects that have a CI file under the name that `init` gives it."""
    paths = [PurePosixPath(file) for file in files]
    names = {path.stem for path in paths if str(path.parent) in (".github/workflows", ".gitlab")}
    folders = (str(path.parent) for path in paths if path.name == PROJECT_FILE)
    return tuple(folder for folder in folders if project_prefix(folder) in names)


def _refuse_writable(scope: ProjectScope, folder: Path) -> None:
    """Whatever is in git, or behind a link in the checkout, a pull request could have written."""
    provenance.refuse_symlink(scope, folder)
    root, folder = scope.git.root.resolve(), folder.resolve()
    if folder.is_relative_to(root) and scope.git.run("ls-files", "--", f":(literal){folder}"):
        raise InputError(
            f"`{folder.relative_to(root)}` holds committed files, so a pull request could have "
            "written the baselines or the usage file in it.",
            "Remove it from git, and ignore it.",
        )
