"""Everything that a diff does once its compiles are done."""

from dataclasses import dataclass

from msgspec.structs import replace

from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.check.data.report import DataDiff, SchemaDiff
from cost_pipeline.check.data.sides import differing_nodes
from cost_pipeline.check.edits.cause_names import is_acknowledged
from cost_pipeline.check.report import Finding, NotChecked, Report
from cost_pipeline.check.rules.reasons import DATA_NOT_COMPARED
from cost_pipeline.check.rules.rule import Entry
from cost_pipeline.check.verdict import decide, with_severity, worst_first
from cost_pipeline.errors import ServiceError
from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.load import load_project
from cost_pipeline.settings import Settings
from cost_pipeline.settings.policy import Policy
from cost_pipeline.settings.stages import is_production_target
from cost_pipeline.workflows.check import check_projects
from cost_pipeline.workflows.diff.comparing import (
    Version,
    compare_models,
    in_full,
    models_to_compare,
    worth_describing,
)
from cost_pipeline.workflows.diff.compiling import Compiler, Workspace
from cost_pipeline.workflows.diff.connecting import connect
from cost_pipeline.workflows.diff.request import DiffRequest, Stage
from cost_pipeline.workflows.pricing.plain_sql import changed_sql_files
from cost_pipeline.workflows.pricing.usage import load_usage


@dataclass(frozen=True)
class DiffResult:
    report: Report
    schemas: tuple[SchemaDiff, ...] = ()
    data: tuple[DataDiff, ...] | None = None
    """None unless data was compared."""


def check_compiles(
    settings: Settings, request: DiffRequest, workspace: Workspace, compiler: Compiler, stage: Stage
) -> DiffResult:
    connection = connect(settings, workspace, request)
    estimator = connection.estimator if connection else None
    usage = load_usage(settings, request.usage_file)
    subdirectory = workspace.subdirectory.as_posix()
    files = changed_sql_files(workspace.git, workspace.base_commit, None, subdirectory)
    base, head = _versions(workspace, compiler, full_refresh=False)
    whole = _versions(workspace, compiler, full_refresh=True) if request.full_refresh else None
    target = workspace.profile.target
    extras = CostExtras(
        sql_files=files,
        base_full_refresh=whole and whole[0].project,
        head_full_refresh=whole and whole[1].project,
        project_path=subdirectory,
        development_target=None if is_production_target(target, settings) else target,
    )
    with stage("Checking the change"):
        report = check_projects(
            settings,
            base.project,
            head.project,
            select=request.select,
            estimator=estimator,
            usage=usage,
            extras=extras,
        )

    options = request.data
    changed = {change.node for change in report.changes}
    if options and not options.increment and _has_increments(base, head, changed, request):
        base, head = map(in_full, whole or _versions(workspace, compiler, full_refresh=True))
    uids = models_to_compare(
        base.project, head.project, changed, request.select, downstream=options is not None
    )
    if options is None:
        uids = worth_describing(base.project, head.project, uids)
    if not uids or not connection or not (options or connection.describes_for_free):
        return DiffResult(report, data=() if options else None)
    try:
        with (
            stage("Comparing data" if options else "Comparing schemas"),
            connection.workbench() as workbench,
        ):
            schemas, data, missing = compare_models(base, head, uids, workbench, options)
    except ServiceError:
        if options:
            raise
        # The report already holds the predicted columns, and names any failed dry run.
        return DiffResult(report)
    return DiffResult(
        _with_entries(report, missing, settings.check), schemas, data if options else None
    )


def _versions(
    workspace: Workspace, compiler: Compiler, *, full_refresh: bool
) -> tuple[Version, Version]:
    base, head = (
        Version(load_project(each.target_dir, each.project_dir), each.project_dir)
        for each in compiler.finish(full_refresh=full_refresh)
    )
    metadata = base.project.metadata | {"commit": workspace.base_commit}
    return Version(replace(base.project, metadata=metadata), base.project_dir), head


def _has_increments(base: Version, head: Version, changed: set[str], request: DiffRequest) -> bool:
    """Some SQL that the comparison would run selects only new rows."""
    uids = {
        *models_to_compare(base.project, head.project, changed, request.select, downstream=True)
    }
    differing = differing_nodes(base.project, head.project)
    uids |= differing | Graph(head.project.nodes).descendants(differing)
    nodes = (side.project.nodes.get(uid) for side in (base, head) for uid in uids)
    return any(node and node.is_incremental for node in nodes)


def _with_entries(report: Report, entries: list[Entry], policy: Policy) -> Report:
    """Add what the warehouse said, but for the nodes whose failure the report has already."""
    failing = {uid for f in report.findings if f.effect == "fails" for uid in (f.node, *f.skips)}
    entries = [
        entry
        for entry in entries
        if entry.node not in report.ignored
        if entry.node not in failing or getattr(entry, "reason", "") == DATA_NOT_COMPARED.code
    ]
    findings = (with_severity(entry, policy) for entry in entries if isinstance(entry, Finding))
    unchecked = (with_severity(entry, policy) for entry in entries if isinstance(entry, NotChecked))
    changes, names = {change.node: change for change in report.changes}, set(policy.acknowledge)
    extended = replace(
        report,
        findings=worst_first([*report.findings, *findings]),
        not_checked=(*report.not_checked, *unchecked),
    )
    return decide(
        extended, lambda e: bool(e.cause and is_acknowledged(e.cause, changes.get(e.cause), names))
    )
