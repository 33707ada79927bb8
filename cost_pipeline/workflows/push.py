"""Store a target folder as the baseline of a commit."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.manifest.artifacts import find_manifest
from cost_pipeline.manifest.load import load_project, project_around
from cost_pipeline.manifest.project import Project
from cost_pipeline.render.merges.pushed import Pushed
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.remote_files import Folder
from cost_pipeline.store.state.records import Merge, MergedPull
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.ci.environment import detect
from cost_pipeline.workflows.merges import record
from cost_pipeline.workflows.pricing.usage import encode_usage, load_usage
from cost_pipeline.workflows.repositories.baseline_stores import (
    BaselineStore,
    FolderBaselines,
    StateBaselines,
    refuse_namesake,
)
from cost_pipeline.workflows.repositories.compile_facts import at_commit
from cost_pipeline.workflows.repositories.project_scope import ProjectScope


def push_target(
    settings: Settings,
    target: Path,
    *,
    commit: str | None = None,
    message: str | None = None,
    pr_title: str | None = None,
    pr_description: str | None = None,
    project_dir: Path | None = None,
    to: str | None = None,
) -> Pushed:
    """Into the store, or with `to` into a folder or bucket."""
    manifest = find_manifest(target)
    beside = project_around(manifest)
    scope = _scope(project_dir or beside or manifest.absolute().parent) or _scope(Path())
    known = scope.git.find(commit or "HEAD") if scope else None
    if not (commit := known or commit):
        raise InputError("There is no git commit here to name the baseline.", "Give --commit.")
    # Files that lie beside the target are its own only while that commit is checked out.
    is_checked_out = not scope or not known or known == scope.git.find("HEAD")
    if project_dir is None and is_checked_out:
        project_dir = beside
    project = at_commit(load_project(target, project_dir), commit, target)

    now, scope, forge = datetime.now(UTC), scope if known else None, None
    merge = Merge(project=project.name, commit=commit, merged_at=now, stored_at=now)
    if scope:
        merge = record.describe(scope, commit, project.name, "", None)
        # The forge only improves on the commit's message, so its failure loses nothing.
        with suppress(CostPipelineError):
            if (run := detect()) and run.forge:
                merge = record.describe(scope, commit, project.name, run.branch, run.forge)
                forge = run.forge
    merge = replace(merge, message=message or merge.message)
    if pr_title or pr_description:
        pull = merge.pull or MergedPull(title=merge.title)
        title, description = pr_title or pull.title, pr_description or pull.description
        merge = replace(merge, pull=replace(pull, title=title, description=description))
    baselines = FolderBaselines(Folder(to)) if to else StateBaselines(State(settings.home))
    return push_project(settings, baselines, merge, project, scope, forge)


def push_project(
    settings: Settings,
    baselines: BaselineStore,
    merge: Merge,
    project: Project,
    scope: ProjectScope | None,
    forge: Forge | None,
) -> Pushed:
    if isinstance(baselines, StateBaselines):
        refuse_namesake(baselines.state, merge.commit, project, scope)
    if again := baselines.find(merge.project, [merge.commit]):
        # The same merge with a newer catalog.
        first = again.baseline.merge
        merge = replace(
            first, message=merge.message or first.message, pull=merge.pull or first.pull
        )
    stored = _other_merges(baselines, merge)
    later = [each.commit for each in stored if each.merged_at > merge.merged_at]
    # Git knows the order of commits, unless the clone is shallow. Then their times decide.
    if scope and scope.git.run("rev-parse", "--is-shallow-repository") == "false":
        before = scope.line(merge.commit, limit=record.LONGEST_GAP)[1:]
    else:
        before = [each.commit for each in reversed(stored) if each.merged_at <= merge.merged_at]
    arrival = record.Arrival(merge, project, before, later, scope, forge, replaces=again)
    recorded = record.record_merge(settings, baselines, arrival, usage=_usage(settings, baselines))
    if isinstance(baselines, StateBaselines) and merge.is_production and not later:
        Ledger(settings.home).register_project(project)
    error = recorded.filing_error
    warnings = [f"The open items were not filed as issues. {error}"] if error else []
    were_open = {item.id for item in recorded.items_before if not item.closed_at}
    return Pushed.of(recorded.baseline, were_open, warnings)


def _scope(folder: Path) -> ProjectScope | None:
    with suppress(CostPipelineError):
        return ProjectScope.of(folder)
    return None


def _other_merges(baselines: BaselineStore, merge: Merge) -> list[Merge]:
    """Oldest first. Only the state file can list its merges."""
    if not isinstance(baselines, StateBaselines):
        return []
    return [m for m in baselines.state.merges(project=merge.project) if m.commit != merge.commit]


def _usage(settings: Settings, baselines: BaselineStore) -> bytes | None:
    """The usage file that goes beside a baseline. The store has the ledger itself."""
    if isinstance(baselines, StateBaselines):
        return None
    if settings.ci.usage is None:
        return encode_usage(usage) if (usage := load_usage(settings)) else None
    folder, _, name = settings.ci.usage.rpartition("/")
    if (content := Folder(folder or ".").read(name)) is None:
        raise InputError(f"There is no usage file at {settings.ci.usage}.", "Correct `ci.usage`.")
    return content
