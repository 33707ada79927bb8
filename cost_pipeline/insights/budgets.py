"""Spend so far this month, and where it is heading."""

import calendar
from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from statistics import mean
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.periods import WEEK, Period
from cost_pipeline.settings.reporting import Budget

RECENT_DAYS = 2 * WEEK


class Forecast(Struct, frozen=True):
    month: str
    spent: Decimal | None
    month_end: Decimal | None
    """None when the ledger lacks the start of the month, or any recent spend to go by."""


class BudgetStatus(Struct, frozen=True, kw_only=True):
    name: str
    team: str | None
    monthly: Decimal
    month: str
    spent: Decimal | None
    month_end: Decimal | None
    state: Literal["over", "heading_over", "within", "unknown"]


def month_of(day: date) -> Period:
    return Period(day.replace(day=1), day.replace(day=calendar.monthrange(day.year, day.month)[1]))


def forecast(daily: Mapping[date, Decimal], settled: Period, month: Period) -> Forecast:
    """Settled days count as billed, and each later one as the recent mean for its weekday."""
    recent = defaultdict(list)
    for back in range(min(RECENT_DAYS, settled.days)):
        day = settled.end - timedelta(back)
        recent[day.weekday()].append(daily.get(day, Decimal(0)))
    usual = {weekday: mean(costs) for weekday, costs in recent.items()}
    any_day = mean(usual.values())

    spent = expected = Decimal(0)
    for offset in range(month.days):
        day = month.start + timedelta(offset)
        cost = daily.get(day, Decimal(0))
        spent += cost
        expected += cost if day in settled else max(cost, usual.get(day.weekday(), any_day))
    covered = settled.start <= month.start and (month.start - settled.end).days <= RECENT_DAYS
    # A budget that matches no spend at all may name a team or platform wrongly.
    month_end = round(expected, 2) if covered and daily else None
    return Forecast(f"{month.start:%Y-%m}", spent if daily else None, month_end)


def judge(budget: Budget, outlook: Forecast) -> BudgetStatus:
    state: Literal["over", "heading_over", "within", "unknown"]
    if outlook.spent is not None and outlook.spent > budget.monthly:
        state = "over"
    elif outlook.month_end is None:
        state = "unknown"
    else:
        state = "heading_over" if outlook.month_end > budget.monthly else "within"
    return BudgetStatus(
        name=budget.name,
        team=budget.team,
        monthly=budget.monthly,
        month=outlook.month,
        spent=outlook.spent,
        month_end=outlook.month_end,
        state=state,
    )
