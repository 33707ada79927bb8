"""Record a merge: compare it with the baseline before, update the open items, and save it.

`push`, the CI job and the merge sensor all record a merge here.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from cost_pipeline.check.cost.report import CostReport
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Report
from cost_pipeline.errors import CostPipelineError, InputError, ServiceError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.baseline_files import Baseline
from cost_pipeline.store.state.records import Merge, MergedPull, OpenItem
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.merges import items, upkeep
from cost_pipeline.workflows.pricing.estimators import build_estimator
from cost_pipeline.workflows.pricing.usage import load_usage
from cost_pipeline.workflows.repositories.baseline_stores import BaselineStore, Found
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

LONGEST_GAP = 1000
"""How many commits back the baseline before a merge is looked for."""
_MOST_PULL_LOOKUPS = 20


@dataclass(frozen=True)
class Arrival:
    """A commit's compiled project, and where that commit stands among the others."""

    merge: Merge
    project: Project
    before: list[str]
    """The commits that could hold the baseline before this one, nearest first."""
    later: Collection[str]
    """Commits that landed after this one. Merges can arrive in any order."""
    scope: ProjectScope | None
    forge: Forge | None
    replaces: Found | None = None
    """What is stored for this same commit, with an older catalog."""
    checked_cost: CostReport | None = None
    """What the pull request's last check predicted."""


@dataclass(frozen=True)
class Recorded:
    baseline: Baseline
    items_before: tuple[OpenItem, ...]
    filing_error: ServiceError | None
    """Why the open items were not filed as issues. The baseline was saved all the same."""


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


def record_merge(
    settings: Settings,
    baselines: BaselineStore,
    arrival: Arrival,
    *,
    usage: bytes | None = None,
    may_file: bool = True,
) -> Recorded:
    """`usage` is a new usage file to keep beside the baseline; the one before is kept otherwise.

    `may_file` is false while the open items could still turn out to be another merge's.
    """
    merge, replaces, filing_error = arrival.merge, arrival.replaces, None
    previous = baselines.find(merge.project, arrival.before)
    known = replaces or previous
    open_items = items_before = known.baseline.items if known else ()
    # A project's first baseline, taken again, has only its older self to show what a source lost.
    if earlier := previous or replaces:
        compared, report = _compared(settings, arrival, earlier.baseline)
        merge = compared if previous else merge
        if merge.is_production:
            change = items.MergedChange(
                compared, earlier.baseline.project, arrival.project, frozenset(arrival.later)
            )

            def recheck(commit: str) -> Report | None:
                found = baselines.find(merge.project, [commit])
                return _report(settings, found.baseline.project, change.after) if found else None

            open_items = tuple(items.update(open_items, change, report, recheck))
    if merge.is_production:
        open_items = tuple(upkeep.close_done(settings, open_items))
    if merge.is_production and arrival.forge and settings.ci.file_issues and may_file:
        try:
            open_items = tuple(upkeep.sync_issues(arrival.forge, open_items))
        except ServiceError as error:
            filing_error = error

    # Stamped last, so that a check that could not see this result yet counts as older than it.
    merge = replace(merge, stored_at=datetime.now(UTC))
    baseline = Baseline(merge=merge, project=arrival.project, items=open_items)
    baselines.save(baseline, usage or (known.usage if known else None))
    return Recorded(baseline, items_before, filing_error)


def _compared(
    settings: Settings, arrival: Arrival, earlier: Baseline
) -> tuple[Merge, Report | None]:
    """The merge with its diff and its predicted cost filled in, and the check behind them."""
    merge, project = arrival.merge, arrival.project
    # An estimate against another baseline priced other merges' changes too.
    is_same_diff = merge.previous in (None, earlier.merge.commit)
    predicted = arrival.checked_cost or (merge.predicted if is_same_diff else None)
    report = _report(settings, earlier.project, project, priced=predicted is None)
    edits = Comparison(earlier.project, project, settings.check.dialect).edits
    parents = {p for uid in edits if uid in project.nodes for p in project.nodes[uid].parents}
    merge = replace(
        merge,
        previous=earlier.merge.commit,
        earlier_commits=_commits_since(earlier.merge, arrival),
        changed={uid: edit.kind for uid, edit in sorted(edits.items())},
        reads=tuple(sorted(parents)),
        predicted=predicted or (report.cost if report else None),
    )
    return merge, report


def _commits_since(earlier: Merge, arrival: Arrival) -> tuple[str, ...]:
    """Other people's merges that have no baseline. A rebased pull request's own do not count."""
    merge, scope, forge = arrival.merge, arrival.scope, arrival.forge
    if scope is None:
        return ()
    between = scope.merges(merge.commit, after=earlier.commit, limit=LONGEST_GAP)
    between = [commit for commit in between if commit != merge.commit]
    if forge and merge.pull and len(between) <= _MOST_PULL_LOOKUPS:
        pulls = {commit: forge.merged_by(commit, merge.branch) for commit in between}
        between = [c for c, pull in pulls.items() if not pull or pull.number != merge.pull.number]
    return tuple(between)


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
