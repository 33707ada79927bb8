"""The weekly summary, and the one-line wording of causes that it shares with the report."""

from collections.abc import Sequence
from datetime import date

from cost_pipeline.insights.alerts import Alert, budget_line
from cost_pipeline.insights.budgets import BudgetStatus
from cost_pipeline.insights.drivers import drivers_of
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.movement import Movement
from cost_pipeline.insights.periods import WEEK
from cost_pipeline.insights.savings import SavingsReport
from cost_pipeline.money import format_money

TOP = 3


def cause_lines(why: Explanation, most: int = TOP) -> list[str]:
    lines = []
    for driver in drivers_of(why)[:most]:
        amount = format_money(driver.amount, why.currency, signed=True)
        merge = f", after {driver.step.merge}" if driver.step and driver.step.merge else ""
        lines.append(f"{amount} {driver.cause.label}: `{driver.name}`{driver.others}{merge}")
    return lines


def change_line(movement: Movement, currency: str) -> str:
    share = f" ({movement.change / movement.cost_before:+.1%})" if movement.cost_before > 0 else ""
    return (
        f"{format_money(movement.cost_after, currency)} in the {movement.after.days} days to "
        f"{movement.after.end}, {format_money(movement.change, currency, signed=True)}{share} "
        f"on the {movement.before.days} before"
    )


def weekly_digest(
    why: Explanation, savings: SavingsReport, budgets: Sequence[BudgetStatus], today: date
) -> Alert | None:
    if why.change is None or (today - why.window.end).days > WEEK:
        return None
    lines = cause_lines(why)
    lines += [
        f"{'Up to ' if saving.certainty == 'at_most' else ''}"
        f"{format_money(saving.monthly, why.currency)} a month to save: {saving.title}"
        for saving in savings.savings[:TOP]
        if saving.monthly is not None
    ]
    lines += [f"Budget `{budget.name}`: {budget_line(budget, why.currency)}" for budget in budgets]
    return Alert(
        kind="digest",
        title=f"Weekly spend: {change_line(why.change, why.currency)}",
        lines=(*lines, *why.notices),
        keys=(f"digest:{today:%G-W%V}",),
    )
