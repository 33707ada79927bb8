"""Store a target folder as the baseline of a commit."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.errors import CostPipelineError, InputError, ServiceError
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.manifest.artifacts import find_manifest
from cost_pipeline.manifest.load import load_project, project_around
from cost_pipeline.manifest.project import Project
from cost_pipeline.render.merges.pushed import Pushed
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.baseline_files import Baseline, Shelf
from cost_pipeline.store.state.records import Merge, MergedPull
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.ci.environment import detect
from cost_pipeline.workflows.merges import record, upkeep
from cost_pipeline.workflows.pricing.usage import encode_usage, load_usage
from cost_pipeline.workflows.repositories.baseline_libraries import (
    Library,
    ShelfLibrary,
    StoreLibrary,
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
    library = ShelfLibrary(Shelf(to)) if to else StoreLibrary(State(settings.home))
    return push_project(settings, library, merge, project, scope, forge)


def push_project(
    settings: Settings,
    library: Library,
    merge: Merge,
    project: Project,
    scope: ProjectScope | None,
    forge: Forge | None,
) -> Pushed:
    """Diff against the baseline before, bring the open items up to date, and save."""
    if isinstance(library, StoreLibrary):
        refuse_namesake(library.state, merge.commit, project, scope)
    again = library.find(merge.project, [merge.commit])
    found = library.find(merge.project, _commits_before(library, merge, scope))
    if again:
        # A refresh: the same merge with a newer catalog.
        first = again.baseline.merge
        merge = replace(
            first, message=merge.message or first.message, pull=merge.pull or first.pull
        )
        merge = replace(merge, stored_at=datetime.now(UTC))
    known = again or found
    items = known.baseline.items if known else ()
    baseline = Baseline(merge=merge, project=project, items=items)
    if earlier := found or again:
        if scope and found:
            between = record.commits_between(scope, found.baseline.merge, merge, forge)
            merge = replace(merge, earlier_commits=tuple(between))
        later = _commits_after(library, merge)
        start = replace(earlier.baseline, items=items)
        compared = record.compare(settings, library, merge, project, start, later=later)
        baseline = compared if found else replace(baseline, items=compared.items)

    settled = upkeep.close_done(settings, baseline.items)
    warnings = []
    if forge and settings.ci.file_issues and merge.is_production:
        try:
            settled = upkeep.sync_issues(forge, settled)
        except ServiceError as error:
            warnings.append(f"The open items were not filed as issues. {error}")
    baseline = replace(baseline, items=tuple(settled))
    library.save(baseline, _usage(settings, library) or (known.usage if known else None))
    is_newest = merge.is_production and not _commits_after(library, merge)
    if isinstance(library, StoreLibrary) and is_newest:
        Ledger(settings.home).register_project(project)
    return Pushed.of(baseline, {i.id for i in items if not i.closed_at}, warnings)


def _scope(folder: Path) -> ProjectScope | None:
    with suppress(CostPipelineError):
        return ProjectScope.of(folder)
    return None


def _stored(library: Library, merge: Merge) -> list[Merge]:
    merges = (
        library.state.merges(project=merge.project) if isinstance(library, StoreLibrary) else []
    )
    return [each for each in merges if each.commit != merge.commit]


def _commits_before(library: Library, merge: Merge, scope: ProjectScope | None) -> list[str]:
    """Git's order; where git does not know enough, the order in time."""
    if scope and scope.git.run("rev-parse", "--is-shallow-repository") == "false":
        return scope.line(merge.commit, limit=record.LONGEST_GAP)[1:]
    stored = _stored(library, merge)
    return [each.commit for each in reversed(stored) if each.merged_at <= merge.merged_at]


def _commits_after(library: Library, merge: Merge) -> list[str]:
    stored = _stored(library, merge)
    return [each.commit for each in stored if each.merged_at > merge.merged_at]


def _usage(settings: Settings, library: Library) -> bytes | None:
    """The usage file that goes beside a baseline. The store has the ledger itself."""
    if isinstance(library, StoreLibrary):
        return None
    if settings.ci.usage is None:
        return encode_usage(usage) if (usage := load_usage(settings)) else None
    folder, _, name = settings.ci.usage.rpartition("/")
    if (content := Shelf(folder or ".").read(name)) is None:
        raise InputError(f"There is no usage file at {settings.ci.usage}.", "Correct `ci.usage`.")
    return content
