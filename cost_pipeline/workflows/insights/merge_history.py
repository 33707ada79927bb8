"""The merges that can explain a bill: those with baselines, and older ones straight from git."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache, partial
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.touched import dependents, touched_files, yaml_edits
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.forges.messages import pull_in_message
from cost_pipeline.insights.blame import Estimate, LandedMerge
from cost_pipeline.insights.changed_nodes import ChangedNodes
from cost_pipeline.insights.nodes import NodeInfo, node_type
from cost_pipeline.manifest.project import RUNNABLE
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.repositories.clones import clone_of


def merges_since(
    settings: Settings, day: date, nodes: Callable[[], Iterable[NodeInfo]]
) -> list[LandedMerge]:
    """Oldest first."""
    since = datetime.combine(day, time(), UTC)
    stored = [merge for merge in State(settings.home).merges(since) if merge.previous]
    known = {commit for merge in stored for commit in (merge.commit, *merge.earlier_commits)}
    merges = [_from_baseline(merge) for merge in stored if merge.changed]
    for git, branch in _repositories(settings):
        merges += _from_git(git, branch, since, known, nodes)
    return sorted(merges, key=lambda merge: merge.merged_at)


def _from_baseline(merge: Merge) -> LandedMerge:
    costs = merge.predicted.nodes if merge.predicted else ()
    return LandedMerge(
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


def _repositories(settings: Settings) -> list[tuple[Git, str]]:
    """Those that are followed, or else the checkout around us, each with its production branch."""
    followed = (
        (Git(each.path) if each.path else clone_of(settings.home, each), each.branches[0])
        for each in settings.repositories
    )
    found = [(git, f"refs/heads/{branch}") for git, branch in followed if git.root.exists()]
    # Outside a checkout there is no history, and each step then says that none is known.
    with suppress(CostPipelineError):
        if not found:
            git = Git.containing(Path.cwd())
            found.append((git, _production_branch(git)))
    return [(git, branch) for git, branch in found if git.find(branch)]


def _production_branch(git: Git) -> str:
    with suppress(CostPipelineError):
        return git.default_branch()
    return "HEAD"


def _from_git(
    git: Git, branch: str, since: datetime, known: set[str], nodes: Callable[[], Iterable[NodeInfo]]
) -> Iterator[LandedMerge]:
    # A commit with no parent, as at the edge of a shallow clone, seems to add every file.
    log = git.first_parent_log(branch, since=since)
    commits = [commit for commit in log if commit.parents and commit.sha not in known]
    if not commits:
        return
    every = touched_files(git, branch, since)
    touched = {commit.sha: every.get(commit.sha, {}) for commit in commits}
    changed = ChangedNodes(nodes(), cache(partial(dependents, git, branch)))
    for commit, yaml in zip(commits, yaml_edits(git, touched), strict=True):
        edited = changed.directly(touched[commit.sha], yaml)
        reached = changed.indirectly(touched[commit.sha], yaml) - edited.keys()
        if edited or reached:
            pull = pull_in_message(commit)
            yield LandedMerge(
                commit=commit.sha,
                merged_at=commit.committed_at.astimezone(UTC),
                title=pull.title if pull else commit.subject,
                number=pull.number if pull else None,
                changed=dict(sorted(edited.items())) | dict.fromkeys(sorted(reached), "modified"),
                indirect=frozenset(reached),
            )
