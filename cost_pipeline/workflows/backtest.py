"""`backtest`: what the check would have said of the production branch's last merges."""

import dataclasses
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.check.backtest import Backtest, CheckedMerge, summarize
from cost_pipeline.check.rules.registry import refuse_unknown_rules
from cost_pipeline.checkout.compiles import compile_commit
from cost_pipeline.checkout.dbt import CompileError, DbtOptions
from cost_pipeline.checkout.git import Commit
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.settings.cost_policy import CostPolicy
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.diff.compiling import Workspace, compile_cache
from cost_pipeline.workflows.diff.request import DiffRequest, Stage


@dataclass(frozen=True)
class BacktestRequest:
    last: int
    branch: str | None
    project_dir: Path
    dbt: DbtOptions


def run_backtest(
    settings: Settings, request: BacktestRequest, stage: Stage = nullcontext
) -> Backtest:
    refuse_unknown_rules(settings.check)
    workspace = Workspace.of(DiffRequest(request.project_dir, request.branch, dbt=request.dbt))
    log = workspace.git.first_parent_log(
        workspace.against, limit=request.last, path=workspace.subdirectory.as_posix()
    )
    merges = [commit for commit in log if commit.parents]
    if not merges:
        raise InputError(
            f"`{workspace.against}` has no merge that changes {workspace.project_dir}.",
            "Name the production branch with --branch. In a shallow clone, fetch its history.",
        )
    # Today's bill says nothing of what an old merge would have cost, so no limit applies.
    policy = dataclasses.replace(settings.check, cost=CostPolicy())
    settings = dataclasses.replace(settings, check=policy)
    projects = _compiled(settings, workspace, request.dbt, merges, stage)
    checked, base = [], next(projects)
    for commit, head in zip(merges, projects, strict=True):
        checked.append(_checked(settings, commit, base, head))
        base = head
    if not any(merge.report for merge in checked):
        raise CompileError(
            f"None of the merges could be checked. {checked[-1].problem}",
            "Check that `dbt compile` works with this --dbt, --target and --profiles-dir.",
        )
    return summarize(workspace.against, checked)


def _compiled(
    settings: Settings, at: Workspace, dbt: DbtOptions, merges: list[Commit], stage: Stage
) -> Iterator[Project | CostPipelineError]:
    """The project before the first merge, then after each. The commits between leave it alone."""
    options, cache, last = at.for_both_sides(dbt), compile_cache(at, settings.home), None
    for number, commit in enumerate([merges[0].parents[0], *(m.sha for m in merges)], 1):
        project: Project | CostPipelineError
        try:
            with stage(f"Compiling {commit[:7]} ({number} of {len(merges) + 1})"):
                last = compile_commit(at.git, commit, at.subdirectory, options, cache, like=last)
                project = load_project(last.target_dir, last.project_dir, find_stale=False)
        except CostPipelineError as error:
            project = error
        yield project


def _checked(
    settings: Settings,
    commit: Commit,
    base: Project | CostPipelineError,
    head: Project | CostPipelineError,
) -> CheckedMerge:
    merge = CheckedMerge(commit.sha, commit.committed_at, commit.subject)
    if isinstance(head, CostPipelineError):
        return dataclasses.replace(merge, problem=f"It does not compile. {head.cause}")
    if isinstance(base, CostPipelineError):
        return dataclasses.replace(merge, problem=f"Its parent does not compile. {base.cause}")
    try:
        return dataclasses.replace(merge, report=check_projects(settings, base, head))
    except CostPipelineError as error:
        return dataclasses.replace(merge, problem=error.cause)
