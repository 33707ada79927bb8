"""All that the rest of the program knows about a platform."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from cost_pipeline.platforms.history import History, Window
from cost_pipeline.platforms.probes import Diagnosis
from cost_pipeline.settings import Settings
from cost_pipeline.store.ingest.source_table import SourceTable

if TYPE_CHECKING:
    from cost_pipeline.check.cost.estimator import Estimator
    from cost_pipeline.check.data.options import DataOptions
    from cost_pipeline.check.data.workbench import Workbench
    from cost_pipeline.checkout.profile import Profile
    from cost_pipeline.insights.savings.offer import PlatformSavings
    from cost_pipeline.platforms.keyless_ci import KeylessCi

Section = TypeVar("Section")
"""A platform's own section of the settings."""


@dataclass(frozen=True)
class ProfileLogin:
    """The dbt profile with which `diff` signs in, and what it may do there."""

    profile: "Profile"
    working_dir: Path
    limits: "DataOptions"
    dry_run: bool
    execution_project: str | None


@dataclass(frozen=True)
class ProfileConnection:
    """What `diff` can ask of a warehouse. Nothing connects until it is used."""

    workbench: Callable[[], AbstractContextManager["Workbench"]]
    estimator: "Estimator | None" = None
    describes_for_free: bool = False
    """Asking for a query's columns costs nothing, so it needs no `--execute`."""


@dataclass(frozen=True, kw_only=True)
class Platform(Generic[Section]):
    """Each function imports its client when it is called, so listing platforms stays cheap.

    How it bills (its time zone, whether by uptime) is in `dbt_project.yml`, and `dim_platforms`.
    """

    name: str
    """Also its settings section, dbt folder, optional install and value of `platform` in marts."""
    title: str
    tables: Mapping[str, SourceTable]
    dagster_kind: str
    """The icon of its assets."""
    dbt_shares_token: bool = False
    """The user's dbt may sign in with our variables, so they are not hidden from it."""

    history: Callable[[Section], History]
    """Reads its tables from the live service."""
    diagnose: Callable[[Section], Iterator[Diagnosis]]
    """Tries the live service for `doctor`."""
    pulled_tables: Callable[[Section], tuple[str, ...]] | None = None
    """The tables that these settings pull; by default all."""
    build_in_warehouse: Callable[[History, Settings, str, Window], int | None] | None = None
    """May stand in for the pull of a table. It returns the rows that it stored, or None."""
    dagster_resource: Callable[[Section], Any] | None = None
    """Its resource from Dagster's own integration, extended with a `history()` method."""
    estimator: Callable[[Section, Settings], "Estimator"] | None = None
    """Prices a query without running it."""
    savings: Callable[[], "PlatformSavings"] | None = None
    """Its own kinds of saving, and how it words the edits of the others."""
    connect_as_profile: Callable[[Settings, ProfileLogin], ProfileConnection] | None = None
    keyless_ci: Callable[[], "KeylessCi"] | None = None
    """How `init` has its dbt adapter sign in. Without it, CI uses the repository's own profile."""

    def section(self, settings: Settings) -> Section | None:
        """None if the platform is not configured."""
        section: Section | None = getattr(settings, self.name)
        return section

    def exports(self, settings: Settings) -> Path | None:
        """The folder of exported tables that is read in place of the live service, if any."""
        return getattr(self.section(settings), "exports", None)

    def own_token_variable(self, settings: Settings) -> str | None:
        """The variable of a token that the user's dbt has no need to see."""
        variable: str | None = getattr(self.section(settings), "token_variable", None)
        return None if self.dbt_shares_token else variable

    def live_section(self, settings: Settings) -> Section | None:
        """None unless the settings connect to the live service."""
        return None if self.exports(settings) else self.section(settings)
