"""`why` for a terminal."""

from datetime import date
from decimal import Decimal

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.digest import cause_lines, change_line
from cost_pipeline.insights.drivers import step_groups
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.terminal import notes, paragraph, sections, text_table
from cost_pipeline.render.insights.wording import OUTCOME

_CAUSES_SHOWN = 5
_STEPS_SHOWN = 10


def why_text(why: Explanation) -> str:
    return sections(*_change(why), _steps(why), *_predictions(why), notes(why.notices))


def _signed(amount: Decimal | None, why: Explanation) -> str:
    return format_money(amount, why.currency, signed=True)


def _change(why: Explanation) -> list[str]:
    if why.change is None:
        return []
    subject = f"`{short_name(why.node)}` cost" if why.node else "The bill was"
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
        table,
        "\n".join(["Largest causes", *causes]) if causes and not why.node else "",
    ]


def _steps(why: Explanation) -> str:
    groups = step_groups(why)
    if not groups:
        return f"No step was found from {why.window}." if why.searched_for_steps else ""

    def line(day: date, what: str, monthly: Decimal) -> str:
        return paragraph(f"{day} {_signed(monthly, why)} a month: {what}", 2)

    lines = ["Steps"]
    for group in groups[:_STEPS_SHOWN]:
        monthly, steps = group.monthly, group.steps
        first = steps[0]
        if len(steps) == 1:
            cause = f", after {first.merge}" if first.merge else ""
            lines.append(line(first.date, f"`{first.name}`{cause}", monthly))
            lines.append(paragraph(" ".join(first.evidence), 4))
            continue
        since = min(step.date for step in steps)
        lines.append(line(since, f"{len(steps)} nodes, after {first.merge}", monthly))
        largest, *rest = sorted(steps, key=lambda step: (step is not first, -abs(step.monthly)))
        evidence = " ".join(largest.evidence)
        lines.append(paragraph(f"{_signed(largest.monthly, why)} `{largest.name}`. {evidence}", 4))
        for step in rest[:_STEPS_SHOWN]:
            lines.append(paragraph(f"{_signed(step.monthly, why)} `{step.name}`", 4))
    if len(groups) > _STEPS_SHOWN or any(len(g.steps) > _STEPS_SHOWN + 1 for g in groups):
        lines.append("  Smaller steps are in --format json.")
    return "\n".join(lines)


def _predictions(why: Explanation) -> list[str]:
    outcomes = [
        (each.merge, _signed(each.predicted, why), _signed(each.actual, why), OUTCOME[each.status])
        for each in why.predictions
    ]
    methods = [
        (
            method.method,
            str(method.estimates),
            "-" if method.error is None else f"{method.error:.0%}",
            _signed(method.bias, why),
            str(method.within_range),
        )
        for method in why.methods
    ]
    return [
        text_table([("Merge, a month", "Predicted", "Actual", ""), *outcomes], numbers={1, 2})
        if outcomes
        else "",
        text_table(
            [("Method", "Nodes", "Error", "Bias", "In range"), *methods], numbers={1, 2, 3, 4}
        )
        if methods
        else "",
    ]
