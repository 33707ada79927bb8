"""A resource for each configured platform. Each has `history()`, which the pull assets read."""

from contextlib import suppress
from typing import Any

import dagster as dg
from pydantic import PrivateAttr

from cost_pipeline.platforms.history import History
from cost_pipeline.platforms.registry import platform_named
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.pull import offered_tables, open_history


class HistoryResource(dg.ConfigurableResource[Any]):
    """A folder of exports, or a service for which Dagster has no resource of its own."""

    platform: str
    settings: dg.ResourceDependency[Settings]
    _history: History | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._history = None

    def history(self) -> History:
        """One for all the tables of a run, so that a folder is surveyed once."""
        self._history = self._history or open_history(self.settings, self.platform)
        return self._history


def platform_resources(settings: Settings) -> dict[str, Any]:
    return {platform: _resource(settings, platform) for platform in offered_tables(settings)}


def _resource(settings: Settings, name: str) -> Any:
    platform = platform_named(name)
    if platform.dagster_resource and (section := platform.live_section(settings)):
        # With no client installed, the graph must still load. The pulls name the install command.
        with suppress(ImportError):
            return platform.dagster_resource(section)
    return HistoryResource(platform=name, settings=settings)
