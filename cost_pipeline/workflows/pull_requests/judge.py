"""Check a pull request's compiled project against the baseline of its base commit."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from cost_pipeline.check.cost.extras import CostExtras, SqlFile
from cost_pipeline.check.report import Report
from cost_pipeline.checkout.dbt import CompileError
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.records import CheckRecord
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.pricing.estimators import build_estimator
from cost_pipeline.workflows.pricing.plain_sql import changed_sql_files
from cost_pipeline.workflows.pricing.usage import decode_usage, load_usage
from cost_pipeline.workflows.pull_requests.links import link
from cost_pipeline.workflows.repositories.baseline_stores import BaselineStore, Found, name_taken
from cost_pipeline.workflows.repositories.project_scope import ProjectScope

Result = tuple[CheckRecord, Report | None]


@dataclass(frozen=True)
class Head:
    project: Project
    commit: str
    """What was compiled: the pull request's head, or a trial merge."""
    base: str
    """The commit that differs from it by the pull request alone."""


def find_baseline(baselines: BaselineStore, scope: ProjectScope, base: str) -> Found | None:
    """An older baseline serves only if no file differs, or others' merges would get the blame."""
    name = scope.name(base)
    found = baselines.find(name, scope.equivalents(base)) if name else None
    if found and (merge := found.baseline.merge).repository and merge.folder != scope.folder:
        raise name_taken(merge)
    return found


def is_untouched(scope: ProjectScope, base: str, head: str) -> bool:
    return not scope.changed_files(base, head) and not _loose_sql(scope, base, head)


def _loose_sql(scope: ProjectScope, base: str, head: str) -> tuple[SqlFile, ...]:
    """Changed SQL that is in no guarded project, and would otherwise pass unseen."""
    loose = set(changed_sql_files(scope.git, base, head, scope.folder))
    for folder in scope.guarded if loose else ():
        loose &= set(changed_sql_files(scope.git, base, head, folder))
    return tuple(sorted(loose, key=lambda file: file.path))


def untouched(record: CheckRecord) -> Result:
    return replace(record, outcome="safe", message="No file of the dbt project changed."), None


def failed(record: CheckRecord, error: Exception) -> Result:
    # Only our own refusals are safe to show: dbt's and the warehouse's errors quote SQL.
    if isinstance(error, InputError):
        message = str(error)
    elif isinstance(error, CompileError):
        message = "dbt could not compile the project. Its output is in the run's log."
    elif isinstance(error, CostPipelineError):
        message = "A service that the check needs failed. The cause is in the run's log."
    else:
        message = "The check failed unexpectedly. The cause is in the run's log."
    return replace(record, outcome="error", message=message), None


def _compiled_differently(base: Project, head: Project) -> list[str]:
    """Whatever these change in the SQL is not the pull request's doing."""
    before, after, notes = base.metadata, head.metadata, []
    if before.get("target") and after.get("target") and before["target"] != after["target"]:
        notes.append(
            f"The baseline was compiled for the target `{before['target']}`, and this for "
            f"`{after['target']}`."
        )
    if "given_vars" in before and "given_vars" in after:
        unequal = before["given_vars"].items() ^ after["given_vars"].items()
        if names := ", ".join(sorted({f"`{name}`" for name, _ in unequal})):
            notes.append(
                f"The baseline was compiled with other `--vars` ({names}), so models that read "
                "them show as changed. Give both jobs the same."
            )
    return notes


def judge(
    settings: Settings,
    scope: ProjectScope,
    record: CheckRecord,
    head: Head,
    found: Found | None,
    others: Iterable[Project] = (),
) -> Result:
    """`others` are other dbt projects, which may read this one's relations."""
    base, project, notes = None, head.project, []
    if found:
        base, project = link(found.baseline.project, project, others)
        notes += _compiled_differently(base, project)
        if (commit := found.baseline.merge.commit) != head.base:
            notes.append(
                f"The baseline is from `{commit[:12]}`, an earlier commit with the same project "
                f"files as `{head.base[:12]}`."
            )
    else:
        notes.append(
            f"Commit `{head.base[:12]}` of `{record.branch}` has no baseline, so only the files "
            "that git shows as changed were looked at. Run the baseline job on that branch, then "
            "update this one."
        )
    has_usage = found and found.usage
    prefix = "" if scope.folder == "." else f"{scope.folder}/"
    report = check_projects(
        settings,
        base,
        project,
        changed_files=[f.removeprefix(prefix) for f in scope.changed_files(head.base, head.commit)],
        estimator=build_estimator(settings, project.adapter),
        usage=decode_usage(has_usage, "the usage file") if has_usage else load_usage(settings),
        extras=CostExtras(
            sql_files=_loose_sql(scope, head.base, head.commit),
            project_path=prefix.rstrip("/"),
        ),
    )
    changed = {change.node for change in report.changes}
    record = replace(
        record,
        notes=tuple(notes),
        baseline=found and found.baseline.merge.commit,
        reaches=frozenset(changed.union(*(change.descendants for change in report.changes))),
        reads=frozenset(
            p for u in changed & project.nodes.keys() for p in project.nodes[u].parents
        ),
    )
    return record, report
