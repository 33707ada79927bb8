"""What reads a column, in dbt and outside it."""

from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.edits.unusable_input import refuse_unusable
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Report
from cost_pipeline.check.run import run_check
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.selectors import select
from cost_pipeline.settings import Settings
from cost_pipeline.settings.sources import read_file
from cost_pipeline.sql.dialects import DIALECTS
from cost_pipeline.workflows.pricing.usage import load_usage


def impact_of(settings: Settings, target: Path, node: str, column: str) -> Report:
    project = load_project(target)
    if file := settings.check.context_file:
        [project] = with_context([project], read_file(file), str(file))
    return column_impact(project, node, column, load_usage(settings))


def column_impact(project: Project, name: str, column: str, usage: Usage | None = None) -> Report:
    """The check of a change that only removes `column` from the model or snapshot `name`."""
    refuse_unusable(None, project, None)
    found = [uid for uid in select(project.nodes, [name]) if project.nodes[uid].compiled_code]
    models = sorted(uid for uid in found if uid.startswith(("model.", "snapshot.")))
    if len(models) != 1:
        raise InputError(
            f"`{name}` names {len(models)} compiled models, not one.", "Give a model's unique id."
        )
    node, comparison = project.nodes[models[0]], Comparison(project, project)
    bound = comparison.bound("base", node.unique_id)
    if bound is None or bound.shape.is_open:
        raise InputError(
            f"The columns of `{node.label}` are not known from its SQL.",
            "Run `dbt docs generate`, so that there is a catalog beside the manifest.",
        )
    names = [c.name for c in bound.shape.columns]
    kept = [name for name in names if name.lower() != column.lower()]
    if len(kept) == len(names):
        raise InputError(f"`{node.label}` has no column `{column}`.", f"It has {', '.join(names)}.")
    items = ", ".join(map(DIALECTS[comparison.dialect].quoted, kept)) or "null as nothing"
    full, incremental = comparison.statements.own("base", node.unique_id)
    sql = f"select {items} from (\n{(full or incremental or '').rstrip().rstrip(';')}\n) as kept"
    # The Jinja stays behind the new text, since it tells whether a normal run is filtered.
    edited = replace(node, raw_code=f"{node.raw_code}\n{sql}", compiled_code=sql, inlined=None)
    head = replace(project, nodes={**project.nodes, node.unique_id: edited})
    return run_check(project, head, usage=usage)
