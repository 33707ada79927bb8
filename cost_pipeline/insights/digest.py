"""The weekly summary, and the one-line wording of causes that it shares with the report."""

from collections.abc import Sequence
from datetime import date

from cost_pipeline.insights.alerts import Alert, budget_line
from cost_pipeline.insights.blame import Step
from cost_pipeline.insights.budgets import BudgetStatus
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.movement import Cause, Movement
from cost_pipeline.insights.nodes import node_name
from cost_pipeline.insights.periods import WEEK
from cost_pipeline.insights.savings import SavingsReport
from cost_pipeline.money import format_money

TOP = 3
_PLATFORMS = {"bigquery": "BigQuery", "databricks": "Databricks"}


def top_causes(movement: Movement) -> list[Cause]:
    """The largest causes, those that pushed the way the total went first."""
    return sorted(movement.causes, key=lambda cause: cause.amount * movement.change < 0)[:TOP]


def cause_name(cause: Cause) -> str:
    return (
        node_name(cause.subject) if cause.is_node else _PLATFORMS.get(cause.subject, cause.subject)
    )


def step_behind(cause: Cause, steps: Sequence[Step]) -> Step | None:
    matching = (
        step
        for step in steps
        if step.key == (cause.project, cause.subject) and step.monthly * cause.amount > 0
    )
    return next(matching, None)


def cause_line(cause: Cause, why: Explanation) -> str:
    step = step_behind(cause, why.steps)
    merge = f", after {step.merge}" if step and step.merge else ""
    amount = format_money(cause.amount, why.currency, signed=True)
    return f"{amount} {cause.label.lower()}: `{cause_name(cause)}`{merge}"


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
    lines = [cause_line(cause, why) for cause in top_causes(why.change)]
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
