"""The month-end forecast, for the whole bill and for each budget."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal

from cost_pipeline.insights.budgets import (
    RECENT_DAYS,
    BudgetStatus,
    Forecast,
    forecast,
    judge,
    month_of,
)
from cost_pipeline.insights.periods import Period
from cost_pipeline.store.queries.spend import (
    DailySpend,
    read_daily_spend,
    read_daily_spend_by_owner,
)
from cost_pipeline.workflows.insights.analysis import Analysis


def budgets_of(analysis: Analysis) -> tuple[Forecast, tuple[BudgetStatus, ...]]:
    """For the month of the ledger's last day."""
    scope, budgets = analysis.scope, analysis.settings.alerts.budgets
    month = month_of(scope.window.end)
    days = Period(min(month.start, scope.settled_end - timedelta(RECENT_DAYS)), scope.window.end)
    settled = Period(scope.ledger.start, scope.settled_end)

    def outlook(spend: Iterable[DailySpend], platform: str | None = None) -> Forecast:
        daily: dict[date, Decimal] = defaultdict(Decimal)
        for each in spend:
            if platform in (None, each.platform):
                daily[each.day] += each.cost
        return forecast(daily, settled, month)

    everything = read_daily_spend(scope, days)
    by_team: dict[str, list[DailySpend]] = defaultdict(list)
    if any(budget.team for budget in budgets):
        for owner, spend in read_daily_spend_by_owner(scope, days):
            by_team[(analysis.teams.of_spend(*owner) or "").lower()] += spend

    statuses = []
    for budget in budgets:
        spend = by_team[budget.team.lower()] if budget.team else everything
        statuses.append(judge(budget, outlook(spend, budget.platform)))
    return outlook(everything), tuple(statuses)
