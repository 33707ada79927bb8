"""The weekly summary, and the one-line wording of causes that it shares with the report."""

from collections.abc import Sequence
from datetime import date

from cost_pipeline.insights.alerts import Alert, budget_line
from cost_pipeline.insights.budgets import BudgetStatus
from cost_pipeline.insights.explanation import Explanation, drivers_of
from cost_pipeline.insights.findings import described
from cost_pipeline.insights.movement import Handover, Movement
from cost_pipeline.insights.periods import WEEK, month_of
from cost_pipeline.insights.savings import SavingsReport
from cost_pipeline.money import format_money
from cost_pipeline.words import count

TOP = 3
NO_TEAM = "no team"
_MOST_TEAMS = 8


def cause_lines(why: Explanation, most: int = TOP) -> list[str]:
    lines = []
    for driver in drivers_of(why)[:most]:
        cause, step = driver.cause, driver.step
        is_known = why.focus and why.focus.team
        team = f" ({cause.team})" if cause.team and not is_known else ""
        if spike := driver.spike:
            what = f"{'its monthly peak' if spike.is_monthly else 'a spike'} on {spike.date}"
            what += ", in the earlier period" * (driver.amount < 0)
        elif step:
            what = f"after {step.merge}" if step.merge else f"a step on {step.date}"
        elif cause.is_node or cause.part == "idle":
            what = cause.label[0].lower() + cause.label[1:]
        else:
            what = ""
        amount = format_money(driver.amount, why.currency, signed=True)
        who = f"{described(cause.subject, cause.name)}{driver.others}{team}"
        lines.append(f"{amount} {who}: {what}" if what else f"{amount} {who}")
    return lines


def team_lines(why: Explanation, most: int = _MOST_TEAMS) -> list[str]:
    """The dearest teams. None, when no spend has one."""
    teams = why.change.teams if why.change else ()
    return [
        f"{f'`{each.team}`' if each.team else NO_TEAM}: {format_money(each.after, why.currency)} "
        f"({format_money(each.change, why.currency, signed=True)})"
        for each in teams[:most]
        if any(each.team for each in teams)
    ]


def handover_line(handover: Handover, currency: str) -> str:
    old, new = (f"`{team}`" if team else NO_TEAM for team in (handover.old_team, handover.new_team))
    return (
        f"{format_money(handover.amount, currency)} moved from {old} to {new} with "
        f"{described(handover.subject, handover.name)}, which changed hands."
    )


def period_words(movement: Movement) -> tuple[str, str]:
    """Such as ("in May 2026", "April") or ("on 2026-05-31", "the day before")."""
    before, after = movement.before, movement.after
    if after == month_of(after.start) and before == month_of(before.start):
        return f"in {after.start:%B %Y}", f"{before.start:%B}"
    now = f"on {after.end}" if after.days == 1 else f"in the {after.days} days to {after.end}"
    if (after.start - before.end).days > 1:
        return now, str(before.end if before.days == 1 else before)
    return now, f"the {count(before.days, 'day').removeprefix('1 ')} before"


def change_line(movement: Movement, currency: str) -> str:
    share = f" ({movement.change / movement.cost_before:+.1%})" if movement.cost_before > 0 else ""
    now, then = period_words(movement)
    change = format_money(movement.change, currency, signed=True)
    return f"{format_money(movement.cost_after, currency)} {now}, {change}{share} against {then}"


def digest_key(today: date) -> str:
    return f"digest:{today:%G-W%V}"


def weekly_digest(
    why: Explanation, savings: SavingsReport, budgets: Sequence[BudgetStatus], today: date
) -> Alert | None:
    if why.change is None or (today - why.window.end).days > WEEK:
        return None
    lines = cause_lines(why)
    if teams := team_lines(why):
        lines.append(f"By team: {'; '.join(teams)}")
    lines += [handover_line(each, why.currency) for each in why.change.handovers]
    lines += [
        f"{'Up to ' if saving.certainty == 'at_most' else ''}"
        f"{format_money(saving.monthly, why.currency)} a month to save: {saving.title}"
        for saving in savings.savings[:TOP]
        if saving.monthly is not None
    ]
    if savings.saved_so_far is not None:
        lines.append(f"Saved so far: {format_money(savings.saved_so_far, why.currency)}")
    lines += [f"Budget `{budget.name}`: {budget_line(budget, why.currency)}" for budget in budgets]
    return Alert(
        kind="digest",
        title=f"Weekly spend: {change_line(why.change, why.currency)}",
        lines=(*lines, *why.notices),
        keys=(digest_key(today),),
    )
