"""Dry runs, on a platform that has them."""

from cost_pipeline.check.cost.estimator import Estimator
from cost_pipeline.platforms.registry import PLATFORMS
from cost_pipeline.settings import Settings


def build_estimator(settings: Settings, adapter: str, enabled: bool = True) -> Estimator | None:
    """None unless the project's warehouse has dry runs, and the settings connect to it."""
    platform = PLATFORMS.get(adapter)
    if enabled and platform and platform.estimator and (section := platform.live_section(settings)):
        return platform.estimator(section, settings)
    return None
