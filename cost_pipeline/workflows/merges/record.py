"""Describe a commit as a merge, and compare its baseline with the one before."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Report
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.baseline_files import Baseline
from cost_pipeline.store.state.records import Merge, MergedPull
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.merges import items
from cost_pipeline.workflows.pricing.estimators import build_estimator
from cost_pipeline.workflows.pricing.usage import load_usage
from cost_pipeline.workflows.repositories.baseline_libraries import Library
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

LONGEST_GAP = 1000
"""How many commits back the baseline before a merge is looked for."""
_MOST_PULL_LOOKUPS = 20


def describe(
    scope: ProjectScope, commit: str, project: str, branch: str, forge: Forge | None
) -> Merge:
    """What git, and the forge if there is one, know of a commit."""
    [entry] = scope.git.first_parent_log(commit, limit=1)
    pull = pull_in_message(entry)
    if forge and (found := forge.merged_by(commit, branch)):
        pull = MergedPull(
            number=found.number,
            title=found.title,
            description=found.description,
            url=found.url,
            head=found.head,
        )
    elif pull:
        pull = replace(pull, head=next(iter(entry.parents[1:]), None))
    return Merge(
        project=project,
        commit=commit,
        merged_at=entry.committed_at.astimezone(UTC),
        stored_at=datetime.now(UTC),
        folder=scope.folder,
        branch=branch,
        message=f"{entry.subject}\n\n{entry.body}".strip(),
        pull=pull,
    )


def commits_between(
    scope: ProjectScope, earlier: Merge, merge: Merge, forge: Forge | None
) -> list[str]:
    """Other people's merges that have no baseline. A rebased pull request's own do not count."""
    between = scope.merges(merge.commit, after=earlier.commit, limit=LONGEST_GAP)
    between = [commit for commit in between if commit != merge.commit]
    if forge and merge.pull and len(between) <= _MOST_PULL_LOOKUPS:
        pulls = {commit: forge.merged_by(commit, merge.branch) for commit in between}
        between = [c for c, pull in pulls.items() if not pull or pull.number != merge.pull.number]
    return between


def compare(
    settings: Settings,
    library: Library,
    merge: Merge,
    project: Project,
    earlier: Baseline,
    *,
    later: Collection[str] = (),
) -> Baseline:
    """Fill in the diff, and open and close items. `later` are merges that landed after this one."""
    edits = Comparison(earlier.project, project, settings.check.dialect).edits
    report = _report(settings, earlier.project, project, priced=merge.predicted is None)
    parents = {p for uid in edits if uid in project.nodes for p in project.nodes[uid].parents}
    merge = replace(
        merge,
        previous=earlier.merge.commit,
        changed={uid: edit.kind for uid, edit in sorted(edits.items())},
        reads=tuple(sorted(parents)),
        predicted=merge.predicted or (report.cost if report else None),
    )
    if not merge.is_production:
        return Baseline(merge=merge, project=project, items=earlier.items)

    def recheck(commit: str) -> Report | None:
        found = library.find(merge.project, [commit])
        return _report(settings, found.baseline.project, project) if found else None

    step = items.Step(merge, earlier.project, project, frozenset(later))
    settled = items.update(earlier.items, step, report, recheck)
    return Baseline(merge=merge, project=project, items=tuple(settled))


def _report(
    settings: Settings, base: Project, head: Project, *, priced: bool = False
) -> Report | None:
    """None for manifests that cannot be checked, such as uncompiled ones."""
    with suppress(InputError):
        if priced:
            with suppress(CostPipelineError):
                estimator, usage = build_estimator(settings, head.adapter), load_usage(settings)
                return check_projects(settings, base, head, estimator=estimator, usage=usage)
        return check_projects(settings, base, head)
    return None
