"""`savings` and its what-if, for a terminal."""

import shlex

from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.insights.savings import SavingsReport
from cost_pipeline.insights.savings.saving import Saving
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.terminal import notes, paragraph, printable, sections
from cost_pipeline.render.insights.wording import CERTAINTY, what_if_lines, what_if_title


def savings_text(report: SavingsReport, top: int) -> str:
    total, spend = (
        format_money(amount, report.currency)
        for amount in (report.monthly_total, report.monthly_spend)
    )
    found = (
        f"Up to {total} a month could be saved"
        if report.monthly_total
        else "No saving with a figure was found"
    )
    shown = report.savings[:top]
    more = len(report.savings) - len(shown)
    hint = report.jobs and f"cost-pipeline savings --drop {shlex.quote(report.jobs[0])}"
    return sections(
        paragraph(f"{found}, going by {report.window}. Spend is {spend} a month.")
        if report.monthly_spend
        else f"No cost is known from {report.window}.",
        *(_saving(rank, saving, report.currency) for rank, saving in enumerate(shown, 1)),
        f"{more} smaller: see them with --top {len(report.savings)}." if more else "",
        printable(f"To replay the bill without a job: {hint}") if hint else "",
        notes(report.notices),
    )


def what_if_text(result: WhatIf) -> str:
    lines = [paragraph(line, 2) for line in what_if_lines(result)]
    return sections(
        "\n".join([paragraph(f"{what_if_title(result)}."), *lines]), notes(result.notices)
    )


def _saving(rank: int, saving: Saving, currency: str) -> str:
    worth = CERTAINTY[saving.certainty]
    if saving.monthly is not None:
        worth = f"{format_money(saving.monthly, currency)} a month, {worth}"
    return "\n".join(
        [
            paragraph(f"{rank}. {saving.title} ({worth})"),
            *(paragraph(line, 3) for line in (*saving.evidence, saving.action)),
            *(f"     {printable(line)}" for line in saving.edit.splitlines()),
        ]
    )
