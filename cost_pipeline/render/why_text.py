"""`why` for a terminal."""

from collections import defaultdict
from decimal import Decimal

from cost_pipeline.insights.digest import cause_lines, change_line
from cost_pipeline.insights.explanation import Explanation
from cost_pipeline.insights.nodes import node_name
from cost_pipeline.money import format_money
from cost_pipeline.render.insight_words import OUTCOME
from cost_pipeline.render.paragraphs import notes, paragraph, sections
from cost_pipeline.render.text_table import text_table

_CAUSES_SHOWN = 5
_STEPS_SHOWN = 10


def why_text(why: Explanation) -> str:
    return sections(*_change(why), _steps(why), *_predictions(why), notes(why.notices))


def _signed(amount: Decimal | None, why: Explanation) -> str:
    return format_money(amount, why.currency, signed=True)


def _change(why: Explanation) -> list[str]:
    if why.change is None:
        return []
    subject = f"`{node_name(why.node)}` cost" if why.node else "The bill was"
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
    if not why.steps:
        return f"No step was found from {why.window}."
    by_merge = defaultdict(list)
    for step in why.steps[:_STEPS_SHOWN]:
        by_merge[step.merge].append(step)
    lines = []
    for merge, steps in by_merge.items():
        lines.append(paragraph(f"Steps after {merge}" if merge else "Steps with no merge to blame"))
        for step in steps:
            monthly = _signed(step.monthly, why)
            lines.append(paragraph(f"{step.date} `{node_name(step.node)}` {monthly} a month", 2))
            lines.append(paragraph(" ".join(step.evidence), 4))
    if len(why.steps) > _STEPS_SHOWN:
        lines.append(f"  {len(why.steps) - _STEPS_SHOWN} smaller steps are in --format json.")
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
