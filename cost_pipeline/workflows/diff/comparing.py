"""Choose the models whose schemas and data a diff compares, and compare them."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.check.adapters.adapter import TABLE_KINDS
from cost_pipeline.check.data.compare import ModelComparison
from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.check.data.report import DataDiff, SchemaDiff
from cost_pipeline.check.data.sides import SideQueries, differing_nodes
from cost_pipeline.check.data.workbench import Workbench
from cost_pipeline.check.edits.statements import SIDES
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Finding
from cost_pipeline.check.rules.reasons import DATA_NOT_COMPARED, SCHEMA_NOT_COMPARED
from cost_pipeline.check.rules.rule import Entry
from cost_pipeline.check.rules.sql_errors import REJECTED_BY_ENGINE
from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.hooks import has_hooks
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.selectors import select
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.workflows.diff.seeds import seed_query

_CONCURRENT_QUERIES = 24
_ALWAYS_DESCRIBED = 50
_ERROR_CHARACTERS = 300


@dataclass(frozen=True)
class Version:
    project: Project
    project_dir: Path


def models_to_compare(
    base: Project, head: Project, changed: set[str], selectors: Sequence[str], *, downstream: bool
) -> list[str]:
    """The selected models; or else the changed ones, and optionally all that they feed."""
    nodes, graph = base.nodes | head.nodes, Graph(head.nodes)
    if selectors:
        chosen = select(nodes, selectors)
    else:
        chosen = changed | graph.descendants(changed) if downstream else changed
    return [uid for uid in graph.in_build_order(chosen) if nodes[uid].resource_type == "model"]


def worth_describing(base: Project, head: Project, uids: list[str]) -> list[str]:
    """Past a screenful, leave out the models whose SQL proves their columns and types unchanged."""
    uids = [uid for uid in uids if uid in head.nodes and head.nodes[uid].language == "sql"]
    if len(uids) <= _ALWAYS_DESCRIBED:
        return uids
    comparison = Comparison(base, head)

    def is_unchanged(uid: str) -> bool:
        old, new = (
            bound
            and ([(c.name, c.type, c.members) for c in bound.shape.columns], bound.shape.wildcards)
            for bound in (comparison.bound(side, uid) for side in SIDES)
        )
        return old is not None and old == new

    return [uid for uid in uids if not is_unchanged(uid)]


def in_full(version: Version) -> Version:
    """dbt compiles a `full_refresh: false` model as an increment even with `--full-refresh`."""
    project = version.project
    kept = [
        n for n in project.nodes.values() if n.is_incremental and n.config.full_refresh is False
    ]
    if not kept:
        return version
    sql = Comparison(project, project).sql
    whole = {
        node.unique_id: replace(node, compiled_code=sql("base", node.unique_id).full, inlined=None)
        for node in kept
        if node.language == "sql"
    }
    return Version(replace(project, nodes=project.nodes | whole), version.project_dir)


def compare_models(
    base: Version, head: Version, uids: list[str], workbench: Workbench, options: DataOptions | None
) -> tuple[tuple[SchemaDiff, ...], tuple[DataDiff, ...], list[Entry]]:
    """The schemas, the data, and what the warehouse rejected or could not compare."""
    differing = differing_nodes(base.project, head.project)
    before, after = (
        SideQueries(
            side.project,
            differing,
            workbench,
            functools.partial(seed_query, project_dir=side.project_dir, dialect=workbench.dialect),
        )
        for side in (base, head)
    )
    pool = ThreadPoolExecutor(_CONCURRENT_QUERIES)
    try:
        models = list(pool.map(lambda uid: ModelComparison(uid, before, after, workbench), uids))
    finally:
        pool.shutdown(cancel_futures=True)
    schemas = tuple(filter(None, (model.schema() for model in models)))
    errors = {uid: m.new_error for uid, m in zip(uids, models, strict=True) if m.new_error}
    if options is None:
        return schemas, (), _refusals(base.project, head.project, differing, errors)
    described = [model for model in models if model.schema()]
    for name in (*options.key, *options.columns) if described else ():
        if not any(model.shares_column(name) for model in described):
            raise InputError(
                f"No compared model has a column `{name}` on both sides.",
                "Correct --column or --key, or choose the model with --select.",
            )
    # In turn and on this thread, so that the cap goes to parents first and Ctrl-C cancels.
    data = tuple(model.data(options) for model in models)
    for uid, model in zip(uids, models, strict=True):
        # Building a view computes no value, so it is a table that reads it which fails.
        node = head.project.nodes.get(uid)
        stores_rows = node is not None and node.config.materialized in TABLE_KINDS
        fails_when_run = stores_rows and uid not in errors and _is_invalid(model.new_error)
        if fails_when_run and (error := model.error_of_head_alone()):
            errors[uid] = error
    refusals = _refusals(base.project, head.project, differing, errors)
    message = "The data of `{}` could not be compared in full."
    missing = (DATA_NOT_COMPARED.entry(d.node, message.format(d.name)) for d in data if d.problems)
    return schemas, data, [*(entry for entry in refusals if isinstance(entry, Finding)), *missing]


def _is_invalid(error: CostPipelineError | None) -> bool:
    """The SQL is at fault, and not the connection, a limit or a grant."""
    return isinstance(error, WarehouseError) and error.reason == "invalid"


def _refusals(
    base: Project, head: Project, differing: set[str], errors: dict[str, CostPipelineError]
) -> list[Entry]:
    """SQL that the engine calls invalid fails. Any other error leaves the columns unknown."""
    graph = Graph(head.nodes)
    # What the comparison cannot stand in for: a query would read the old table, or find none.
    unbuilt = [
        uid
        for uid, node in head.nodes.items()
        if node.resource_type in ("snapshot", "function") or has_hooks(node)
        if uid not in base.nodes or uid in differing or node.config != base.nodes[uid].config
    ]
    unbuilt += [uid for uid, node in head.nodes.items() if "sql_header" in node.config.other]
    unbuilt += graph.descendants(differing) & {u for u in head.nodes if u.startswith("snapshot.")}
    doubtful = {*unbuilt, *graph.descendants(unbuilt)}
    # A model's query holds its parents', so it only repeats their error.
    repeating = graph.descendants(errors)
    found: list[Entry] = []
    for uid, error in errors.items():
        node = head.nodes[uid]
        if _is_invalid(error) and uid not in doubtful | repeating:
            message = f"The SQL of `{node.label}` will fail. {error.cause[:_ERROR_CHARACTERS]}"
            causes = {uid} & differing or graph.ancestors([uid]) & differing or {uid}
            found += REJECTED_BY_ENGINE.findings(node, causes, message, "Correct its SQL.")
        elif uid in base.nodes and uid not in repeating:
            message = f"The columns of `{node.label}` are unknown. {error}"
            found.append(SCHEMA_NOT_COMPARED.entry(uid, message))
    return found
