"""Tells production from CI and development by the name of a dbt target."""

import re
from collections.abc import Sequence
from typing import Literal

from cost_pipeline.words import matches

Stage = Literal["production", "ci", "dev"]

_WORDS: dict[Stage, set[str]] = {
    "ci": {"ci", "cicd", "pr", "mr", "pull", "qa", "uat", "test", "testing", "stage", "staging"},
    "dev": {"dev", "develop", "development", "local", "sandbox", "personal"},
}
_PRODUCTION = {"prod", "prd", "production"}


def stage_of(target: str, non_production: Sequence[str] = ()) -> Stage:
    words = set(re.findall("[a-z]+", target.lower()))
    named = next((stage for stage, marks in _WORDS.items() if words & marks), None)
    if matches(non_production, target):
        return named or "dev"
    return named if named and not words & _PRODUCTION else "production"
