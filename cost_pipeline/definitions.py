"""The code location that `workspace.yaml` names."""

import dagster as dg

from cost_pipeline.defs.graph import build_definitions
from cost_pipeline.demo.company import ready_company
from cost_pipeline.settings import Settings, load_settings
from cost_pipeline.store.queries.marts import has_marts


@dg.definitions
def defs() -> dg.Definitions:
    """The user's graph; or the sample company's, while there are no settings and no ledger."""
    settings = load_settings()
    if settings == Settings(home=settings.home) and not has_marts(settings.home):
        settings = ready_company(settings.home).settings
    return build_definitions(settings)
