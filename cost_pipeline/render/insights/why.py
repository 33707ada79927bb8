"""`why` for a terminal."""

from datetime import date
from decimal import Decimal

from cost_pipeline.insights.digest import NO_TEAM, cause_lines, change_line, handover_line
from cost_pipeline.insights.explanation import Explanation, step_groups
from cost_pipeline.insights.findings import CostStep, Spike, described
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.terminal import notes, paragraph, sections, text_table
from cost_pipeline.render.insights.wording import OUTCOME, PREDICTIONS, method_line
from cost_pipeline.words import count

_CAUSES_SHOWN = 5
_STEPS_SHOWN = 10
_TEAMS_SHOWN = 15


def why_text(why: Explanation) -> str:
    return sections(
        *_change(why),
        _teams(why),
        _steps(why),
        _spikes(why),
        *_predictions(why),
        notes(why.notices),
    )


def _signed(amount: Decimal | None, why: Explanation) -> str:
    return format_money(amount, why.currency, signed=True)


def _change(why: Explanation) -> list[str]:
    if why.change is None:
        return []
    subject = "The bill was"
    if focus := why.focus:
        tests = f" and its {count(len(focus.subjects) - 1, 'test')}" if focus.subjects[1:] else ""
        subject = f"The team `{focus.name}` spent"
        if focus.subjects:
            subject = f"{described(focus.subjects[0], focus.name)}{tests} cost"
            subject = subject if subject.startswith("`") else f"The {subject}"
    rows = [
        (part.label, _signed(part.amount, why))
        for part in why.change.parts
        if round(part.amount, 2)
    ]
    table = text_table(
        [("Part", "Change"), *rows, ("In all", _signed(why.change.change, why))], numbers={1}
    )
    causes = [paragraph(line, 2) for line in cause_lines(why, _CAUSES_SHOWN)]
    return [
        paragraph(f"{subject} {change_line(why.change, why.currency)}."),
        table if len(rows) > 1 or (rows and why.node) else "",
        "\n".join(["Largest causes", *causes]) if len(causes) > bool(why.focus) else "",
    ]


def _teams(why: Explanation) -> str:
    teams = why.change.teams if why.change else ()
    rows = [
        (
            each.team or f"({NO_TEAM})",
            format_money(each.after, why.currency),
            _signed(each.change, why),
        )
        for each in teams[:_TEAMS_SHOWN]
    ]
    if len(teams) < 2:
        return ""
    more = "\nSmaller teams are in --format json." if teams[_TEAMS_SHOWN:] else ""
    handovers = why.change.handovers if why.change else ()
    more += "".join(f"\n{paragraph(handover_line(each, why.currency))}" for each in handovers)
    return text_table([("Team", "Spend", "Change"), *rows], numbers={1, 2}) + more


def _named(found: CostStep | Spike) -> str:
    return described(found.subject, found.name) + (f" ({found.team})" if found.team else "")


def _spikes(why: Explanation) -> str:
    lines = ["Spikes"]
    for spike in why.spikes[:_STEPS_SHOWN]:
        lines.append(paragraph(f"{spike.date} {_signed(spike.amount, why)}: {_named(spike)}", 2))
        lines.append(paragraph(" ".join(spike.evidence), 4))
    if why.spikes[_STEPS_SHOWN:]:
        lines.append("  Smaller spikes are in --format json.")
    return "\n".join(lines) if why.spikes else ""


def _steps(why: Explanation) -> str:
    groups = step_groups(why)
    if not groups:
        return f"No step was found from {why.window}." if why.searched_for_steps else ""

    def line(day: date, what: str, monthly: Decimal) -> str:
        return paragraph(f"{day} {_signed(monthly, why)} a month: {what}", 2)

    wholes = {each.commit: each.actual for each in why.predictions}
    lines = ["Steps"]
    for group in groups[:_STEPS_SHOWN]:
        monthly, steps = group.monthly, group.steps
        first = steps[0]
        is_part = wholes.get(first.commit or "") not in (None, monthly)
        after = (
            f"after {first.merge}" + " (only this part of the merge; its whole is below)" * is_part
        )
        if len(steps) == 1 and not group.rest:
            cause = f", {after}" if first.merge else ""
            lines.append(line(first.date, f"{_named(first)}{cause}", monthly))
            lines.append(paragraph(" ".join(first.evidence), 4))
            continue
        since = min(step.date for step in steps)
        lines.append(line(since, after, monthly))
        largest, *rest = sorted(steps, key=lambda step: (step is not first, -abs(step.monthly)))
        evidence = " ".join(largest.evidence)
        lines.append(paragraph(f"{_signed(largest.monthly, why)} `{largest.name}`. {evidence}", 4))
        for step in rest[:_STEPS_SHOWN]:
            lines.append(paragraph(f"{_signed(step.monthly, why)} `{step.name}`", 4))
        if group.rest:
            lines.append(paragraph(f"{_signed(group.rest, why)} in the merge's other nodes", 4))
    if len(groups) > _STEPS_SHOWN or any(len(g.steps) > _STEPS_SHOWN + 1 for g in groups):
        lines.append("  Smaller steps are in --format json.")
    return "\n".join(lines)


def _predictions(why: Explanation) -> list[str]:
    if not why.predictions:
        return []
    outcomes = [
        (each.merge, _signed(each.predicted, why), _signed(each.actual, why), OUTCOME[each.status])
        for each in why.predictions
    ]
    table = text_table([("Merge", "Predicted", "Actual", ""), *outcomes], numbers={1, 2})
    return [
        f"{paragraph(PREDICTIONS)}\n{table}",
        "\n".join(paragraph(method_line(method, why.currency)) for method in why.methods),
    ]
