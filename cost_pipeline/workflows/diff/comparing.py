"""Choose the models whose schemas and data a diff compares, and compare them."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.check.data.compare import ModelComparison
from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.check.data.report import DataDiff, SchemaDiff
from cost_pipeline.check.data.sides import SideQueries, differing_nodes
from cost_pipeline.check.data.workbench import Workbench
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.selectors import select
from cost_pipeline.workflows.diff.seeds import seed_query

_CONCURRENT_QUERIES = 8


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
    return [
        uid
        for uid in graph.in_build_order(chosen)
        if nodes[uid].resource_type == "model" and nodes[uid].language == "sql"
    ]


def compare_models(
    base: Version, head: Version, uids: list[str], workbench: Workbench, options: DataOptions | None
) -> tuple[tuple[SchemaDiff, ...], tuple[DataDiff, ...]]:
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
    if options is None:
        return schemas, ()
    described = [model for model in models if model.schema()]
    for name in (*options.key, *options.columns) if described else ():
        if not any(model.shares_column(name) for model in described):
            raise InputError(
                f"No compared model has a column `{name}` on both sides.",
                "Correct --column or --key, or choose the model with --select.",
            )
    # In turn and on this thread, so that the cap goes to parents first and Ctrl-C cancels.
    return schemas, tuple(model.data(options) for model in models)
