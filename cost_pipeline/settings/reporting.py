"""The `report` and `alerts` sections."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from cost_pipeline.settings.platforms import BilledPlatform
from cost_pipeline.settings.teams import SpreadRule, TeamRule


@dataclass(frozen=True)
class ReportSettings:
    title: str = "Warehouse spend"
    """The dashboard's heading."""
    currency: str | None = None
    """The currency to explain when the ledger holds several; by default the most used."""
    teams: tuple[TeamRule, ...] = ()
    """Who owns what. The first match wins, then a node's group, then a `team` label."""
    team_labels: tuple[str, ...] = ()
    """Keys of tags or labels that name the team too, such as `cost_center`. `team` comes first."""
    spread: tuple[SpreadRule, ...] = ()
    """Idle and common cost to share among the teams, shown beside their direct cost."""
    non_production_targets: tuple[str, ...] = ()
    """Globs of dbt targets that are CI or development, besides names such as `ci` and `dev`."""
    deploy_lag_days: int = 7
    """The longest that a merge takes to reach production."""
    stale_after_days: int = 3
    """A source whose newest row is older than this is stale."""
    show_emails: bool = False
    """Keep people's e-mail addresses in reports and alerts."""


@dataclass(frozen=True)
class Budget:
    name: str
    """What alerts and the dashboard call this budget."""
    monthly: Decimal
    """The most to spend in a calendar month."""
    platform: BilledPlatform | None = None
    """Count only this platform."""
    team: str | None = None
    """Count only this team, and send its alerts by that team's route."""


@dataclass(frozen=True)
class Route:
    owner: str
    """A team, as the dashboard names it."""
    webhook_variable: str | None = None
    """The environment variable that holds this team's Slack webhook URL."""
    file: Path | None = None
    """A JSON Lines file for this team's alerts."""


@dataclass(frozen=True)
class AlertSettings:
    webhook_variable: str | None = None
    """The environment variable that holds a Slack webhook URL."""
    file: Path | None = None
    """A JSON Lines file to append alerts to; `<home>/alerts.jsonl` when there is no webhook."""
    routes: tuple[Route, ...] = ()
    """Where each team's alerts go instead."""
    budgets: tuple[Budget, ...] = ()
    """Monthly budgets, alerted when the forecast or the spend passes them."""
    floor: Decimal = Decimal(25)
    """The least monthly rise worth an alert."""
    digest: bool = True
    """Send a summary once a week."""
    report_url: str | None = None
    """Where the dashboard is published, for a link in Slack."""

    @property
    def webhook_variables(self) -> tuple[str, ...]:
        named = (self.webhook_variable, *(route.webhook_variable for route in self.routes))
        return tuple(dict.fromkeys(filter(None, named)))
