"""The functions that the templates call."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any

from markupsafe import Markup, escape

from cost_pipeline.insights.alerts import budget_doubt
from cost_pipeline.insights.dashboard import Dashboard
from cost_pipeline.insights.digest import TOP, handover_line
from cost_pipeline.insights.explanation import StepGroup, drivers_of, step_groups
from cost_pipeline.insights.periods import Period, month_of
from cost_pipeline.money import format_money
from cost_pipeline.render.insights import wording
from cost_pipeline.render.insights.dashboard.names import Names, href
from cost_pipeline.words import count

_ABOUT_A_YEAR = 330


def template_helpers(report: Dashboard, names: Names) -> dict[str, Any]:
    groups = step_groups(report.why)
    return {
        "money": partial(format_money, currency=report.currency),
        "dollars": format_money,
        "change": partial(format_money, currency=report.currency, signed=True),
        "count": count,
        "day": _day,
        "span": _span,
        "week": lambda monday: _day(date.fromisoformat(monday)),
        "prose": names.prose,
        "workload": names.workload,
        "kind": names.kind,
        "href": href,
        "link": _link,
        "width": _width,
        "is_partial_week": report.is_partial_week,
        "budget_doubt": partial(budget_doubt, currency=report.currency),
        "drivers": drivers_of(report.why),
        "step_groups": groups,
        "steps_in": partial(_steps_in, groups),
        "handover_line": partial(handover_line, currency=report.currency),
        "is_month_over": report.period.end == month_of(report.period.end).end,
        "top": TOP,
        "words": wording,
    }


def _steps_in(groups: Iterable[StepGroup], subjects: Iterable[str | None]) -> list[StepGroup]:
    wanted = set(subjects)
    return [group for group in groups if any(step.subject in wanted for step in group.steps)]


def _day(day: date, *, year: bool = False) -> str:
    return f"{day.day} {day:%b}" + (f" {day.year}" if year else "")


def _span(period: Period) -> str:
    days = dict.fromkeys((period.start, period.end))
    return " to ".join(_day(day, year=period.days > _ABOUT_A_YEAR) for day in days)


def _link(text: str, url: str | None) -> Markup:
    if url and url.startswith(("https://", "http://")):
        return Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, text)
    return escape(text)


def _width(amount: Decimal | None, among: Iterable[Decimal | None]) -> str:
    """A bar's length, against the longest of its group."""
    longest = max((abs(each) for each in among if each), default=None)
    return f"{abs(amount) / longest:.1%}" if amount and longest else "0%"
