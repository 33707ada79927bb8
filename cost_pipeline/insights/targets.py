"""Tells production from CI and development by the name of a dbt target."""

import re
from collections.abc import Sequence
from typing import Literal

from cost_pipeline.settings import Settings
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


def target_stages(costliest_first: Sequence[str], settings: Settings) -> dict[str, Stage]:
    """The stage of each target that a ledger holds."""
    listed, others = settings.check.cost.production_targets, settings.report.non_production_targets
    stages = {target: stage_of(target, others) for target in costliest_first}
    if listed:
        return {
            target: "production" if target in listed else "ci" if stage == "ci" else "dev"
            for target, stage in stages.items()
        }
    if stages and not others and "production" not in stages.values():
        # dbt names a new profile's only target `dev`, and many teams deploy with it.
        stages[costliest_first[0]] = "production"
    return stages


def is_production(target: str, settings: Settings) -> bool:
    """By the settings and its name alone, with no ledger to compare it with."""
    if listed := settings.check.cost.production_targets:
        return target in listed
    return stage_of(target, settings.report.non_production_targets) == "production"
