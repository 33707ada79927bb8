"""What reads a column, in dbt and outside it."""

from pathlib import Path

from cost_pipeline.check.next_run.column_impact import column_impact
from cost_pipeline.check.report import Report
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.settings import Settings
from cost_pipeline.settings.sources import read_file
from cost_pipeline.workflows.pricing.usage import load_usage


def impact_of(settings: Settings, target: Path, node: str, column: str) -> Report:
    project = load_project(target)
    if file := settings.check.context_file:
        [project] = with_context([project], read_file(file), str(file))
    return column_impact(project, node, column, load_usage(settings))
