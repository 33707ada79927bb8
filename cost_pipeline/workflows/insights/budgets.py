"""The month-end forecast, for the whole bill and for each budget."""

from decimal import Decimal

from cost_pipeline.insights.budgets import BudgetStatus, Forecast, forecast, judge
from cost_pipeline.insights.periods import Period, month_of
from cost_pipeline.settings.reporting import Budget
from cost_pipeline.store.queries.spend import (
    has_unknown_cost,
    read_daily_spend,
    read_daily_spend_by_team,
)
from cost_pipeline.workflows.insights.analysis import Analysis


def forecast_of(analysis: Analysis, platform: str | None = None) -> Forecast:
    """For the month of the ledger's last day."""
    days, settled, month = _periods(analysis)
    spikes = [spike for spike in analysis.spikes if platform in (None, spike.platform)]
    return forecast(read_daily_spend(analysis.scope, days, platform), settled, month, spikes)


def team_forecast(analysis: Analysis, team: str | None, platform: str | None = None) -> Forecast:
    """With no `team`, that of the spend which has none."""
    days, settled, month = _periods(analysis)
    daily = read_daily_spend_by_team(analysis.scope, days, platform)[team]
    spikes = [s for s in analysis.spikes if s.team == team and platform in (None, s.platform)]
    return forecast(daily, settled, month, spikes)


def budgets_of(analysis: Analysis) -> tuple[BudgetStatus, ...]:
    return tuple(_status(analysis, budget) for budget in analysis.settings.alerts.budgets)


def _status(analysis: Analysis, budget: Budget) -> BudgetStatus:
    platform = budget.platform
    _, settled, month = _periods(analysis)
    unknown = has_unknown_cost(analysis.scope, Period(month.start, settled.end), platform)
    if not budget.team:
        return judge(budget, forecast_of(analysis, platform), has_unknown_cost=unknown)
    outlook = team_forecast(analysis, budget.team.lower(), platform)
    without_team = team_forecast(analysis, None, platform).month_end or Decimal(0)
    return judge(budget, outlook, max(without_team, Decimal(0)), has_unknown_cost=unknown)


def _periods(analysis: Analysis) -> tuple[Period, Period, Period]:
    """The days to read, those of them that are settled, and the month."""
    scope = analysis.scope
    month = month_of(scope.window.end)
    start = max(min(month.start, scope.reach.start), scope.ledger.start)
    return Period(start, scope.window.end), Period(start, scope.settled_end), month
