"""Check two loaded projects under the user's settings."""

from collections.abc import Collection, Sequence

from cost_pipeline.check.cost.estimator import Estimator
from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.report import Report
from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import Settings


def check_projects(
    settings: Settings,
    base: Project | None,
    head: Project,
    *,
    changed_files: Collection[str] = (),
    select: Sequence[str] = (),
    estimator: Estimator | None = None,
    usage: Usage | None = None,
    extras: CostExtras | None = None,
) -> Report:
    if file := settings.check.context_file:
        from cost_pipeline.manifest.context_file import with_context
        from cost_pipeline.settings.sources import read_file

        head, *rest = with_context([head, *([base] if base else [])], read_file(file), str(file))
        base = rest[0] if rest else None
    return run_check(
        base,
        head,
        settings.check,
        estimator,
        usage,
        select=select,
        changed_files=changed_files,
        extras=extras,
    )
