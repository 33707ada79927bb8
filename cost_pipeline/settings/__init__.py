"""Settings: a flag beats a `COST_PIPELINE_*` variable, which beats the file and the default.

Sections are plain frozen dataclasses, so the core needs no pydantic. The docstring under each
field is its entry in the settings reference.
"""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path

from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.settings.pipeline import PipelineSettings
from cost_pipeline.settings.platforms import PlatformSections
from cost_pipeline.settings.policy import Policy
from cost_pipeline.settings.reporting import AlertSettings, ReportSettings
from cost_pipeline.settings.repositories import RepositorySettings

SETTINGS_FILE = "cost-pipeline.yml"
VARIABLE_PREFIX = "COST_PIPELINE_"
_HOME_VARIABLE = f"{VARIABLE_PREFIX}HOME"
_FILE_VARIABLE = f"{VARIABLE_PREFIX}CONFIG"


@dataclass(frozen=True)
class Settings(PlatformSections):
    home: Path = Path(".cost-pipeline")
    """The folder that holds all state."""
    check: Policy = field(default_factory=Policy)
    """What the pull request check reports and blocks."""
    ledger: LedgerSettings = field(default_factory=LedgerSettings)
    """Prices, and how spend is named."""
    repositories: tuple[RepositorySettings, ...] = ()
    """The repositories that the sensors follow."""
    ci: CiSettings = field(default_factory=CiSettings)
    """Checking pull requests from CI alone."""
    report: ReportSettings = field(default_factory=ReportSettings)
    """The dashboard."""
    alerts: AlertSettings = field(default_factory=AlertSettings)
    """Budgets, and where alerts go."""
    pipeline: PipelineSettings = field(default_factory=PipelineSettings)
    """Where and when the asset graph runs."""


def load_settings(file: Path | None = None) -> Settings:
    """Read `file`, `$COST_PIPELINE_CONFIG` or `./cost-pipeline.yml`, under the variables."""
    if file is None and os.environ.get(_FILE_VARIABLE):
        file = Path(os.environ[_FILE_VARIABLE])
    if file is None and Path(SETTINGS_FILE).exists():
        file = Path(SETTINGS_FILE)
    sections = tuple(f"{VARIABLE_PREFIX}{part.name.upper()}" for part in fields(Settings))
    variables = {name for name in os.environ if name.upper().startswith(sections)}
    if file is None and variables <= {_HOME_VARIABLE}:
        # Nothing to validate, and importing pydantic would add a third to a small check.
        return Settings(home=Path(os.environ.get(_HOME_VARIABLE) or Settings.home).expanduser())

    from cost_pipeline.settings.sources import read_settings

    return read_settings(Settings, file, VARIABLE_PREFIX)
