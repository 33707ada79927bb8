"""What the name of a dbt target or a principal says of production, where nothing better does."""

import re

from cost_pipeline.settings import Settings
from cost_pipeline.words import matches

WORDS = {
    "production": ("prod", "prd", "production"),
    "ci": ("ci", "cicd", "pr", "mr", "pull", "qa", "uat", "test", "testing", "stage", "staging"),
    "dev": ("dev", "develop", "development", "local", "sandbox", "personal"),
    "service": ("dbt", "svc", "service", "bot", "robot", "etl", "airflow", "dagster", "deploy"),
}
"""The first meaning that has a whole word of the name wins. `service` marks a principal that has
an e-mail address and is no person."""


def is_production_target(target: str, settings: Settings) -> bool:
    """For a target that has not run yet. In the ledger, what a run wrote decides."""
    if listed := settings.check.cost.production_targets:
        return target in listed
    words = set(re.findall("[a-z]+", target.lower()))
    meaning = next((meaning for meaning, marks in WORDS.items() if words & set(marks)), None)
    is_excluded = matches(settings.report.non_production_targets, target)
    return not is_excluded and meaning not in ("ci", "dev")
