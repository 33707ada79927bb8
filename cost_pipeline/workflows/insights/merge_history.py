"""The merges that can explain a bill: those with baselines, and older ones straight from git."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, time
from functools import cache, partial
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.touched import macro_callers, touched_files
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.insights.blame import Estimate, Landed
from cost_pipeline.insights.changed_nodes import NodeFiles
from cost_pipeline.insights.nodes import NodeInfo, node_type
from cost_pipeline.manifest.project import RUNNABLE
from cost_pipeline.settings import Settings
from cost_pipeline.store.records import Merge
from cost_pipeline.store.state import State


def merges_since(
    settings: Settings, day: date, nodes: Callable[[], Iterable[NodeInfo]]
) -> list[Landed]:
    """Oldest first."""
    since = datetime.combine(day, time(), UTC)
    stored = [merge for merge in State(settings.home).merges(since) if merge.previous]
    known = {commit for merge in stored for commit in (merge.commit, *merge.earlier_commits)}
    merges = [_from_baseline(merge) for merge in stored if merge.changed]
    folders = [each.path for each in settings.repositories if each.path] or [Path.cwd()]
    for folder in folders:
        merges += _from_git(folder, since, known, nodes)
    return sorted(merges, key=lambda merge: merge.merged_at)


def _from_baseline(merge: Merge) -> Landed:
    costs = merge.predicted.nodes if merge.predicted else ()
    return Landed(
        commit=merge.commit,
        merged_at=merge.merged_at.astimezone(UTC),
        title=merge.title,
        project=merge.project,
        number=merge.pull.number if merge.pull else None,
        url=merge.pull.url if merge.pull else None,
        changed=dict(merge.changed),
        estimates={
            cost.node: Estimate(cost.monthly_delta, cost.low, cost.high, cost.method or "unknown")
            for cost in costs
            # A plain SQL file is no node, so the ledger cannot say what it came to cost.
            if node_type(cost.node) in RUNNABLE
        },
    )


def _from_git(
    folder: Path, since: datetime, known: set[str], nodes: Callable[[], Iterable[NodeInfo]]
) -> Iterator[Landed]:
    try:
        git = Git.containing(folder)
        branch = _production_branch(git)
        commits = git.first_parent_log(branch, since=since)
        touched = touched_files(git, branch, since) if commits else {}
    except CostPipelineError:
        # Outside a checkout there is no history, and each step then says that none is known.
        return
    # A commit with no parent, as at the edge of a shallow clone, seems to add every file.
    commits = [commit for commit in commits if commit.parents and commit.sha not in known]
    files = NodeFiles(nodes() if commits else ())
    callers = cache(partial(macro_callers, git, branch))
    for commit in commits:
        paths = touched.get(commit.sha, {})
        edited = files.changed(paths)
        others = [path for path in paths if path.endswith(".sql") and not files.changed({path: ""})]
        reached = files.calling(others, callers()) - edited.keys() if others else set()
        if edited or reached:
            pull = pull_in_message(commit)
            yield Landed(
                commit=commit.sha,
                merged_at=commit.committed_at.astimezone(UTC),
                title=pull.title if pull else commit.subject,
                number=pull.number if pull else None,
                changed=edited | dict.fromkeys(sorted(reached), "modified"),
                through_macros=frozenset(reached),
            )


def _production_branch(git: Git) -> str:
    try:
        return git.default_branch()
    except CostPipelineError:
        return "HEAD"
