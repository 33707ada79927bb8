"""`savings` and its what-if, for a terminal."""

import shlex
from collections.abc import Iterable, Sequence
from decimal import Decimal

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
        _saved_so_far(report),
        *(_saving(rank, saving, report.currency) for rank, saving in enumerate(shown, 1)),
        f"{more} smaller: see them with --top {len(report.savings)}." if more else "",
        _listed(
            "Not in the total, since only some of each can go:",
            (
                f"{each.title}. {each.evidence[0]} Try: {each.edit.splitlines()[0]}"
                for each in report.ceilings
            ),
        ),
        _listed(
            "Dismissed:",
            (
                f"{each.title} ({_worth(each, report.currency)}; id {each.id}): {each.reason}"
                for each in report.dismissed
            ),
        ),
        "To make one: cost-pipeline fix ID. To set one aside: cost-pipeline dismiss ID --reason WHY"
        if shown
        else "",
        printable(f"To replay the bill without a job: {hint}") if hint else "",
        notes(report.notices),
    )


def fix_text(saving: Saving, currency: str, edited: Sequence[str]) -> str:
    worth = _worth(saving, currency)
    heading = paragraph(f"{saving.title} ({worth}).")
    if not edited:
        ending = "The project has this edit already." if saving.can_fix else "Nothing was run."
        return "\n".join([heading, *_the_edit(saving), ending])
    return "\n".join(
        [
            heading,
            paragraph(f"Edited {', '.join(edited)}.", 3),
            *(paragraph(step, 3) for step in saving.next_steps),
            paragraph(f"Trade-off: {saving.trade_off}", 3),
            paragraph(f"For the pull request: Predicted saving is {worth} (id {saving.id}).", 3),
        ]
    )


def fix_json(
    saving: Saving, edited: Sequence[str], patch: str, *, is_applied: bool
) -> dict[str, object]:
    return {"saving": saving, "files": edited, "patch": patch, "applied": is_applied}


def what_if_text(result: WhatIf) -> str:
    lines = [paragraph(line, 2) for line in what_if_lines(result)]
    return sections(
        "\n".join([paragraph(f"{what_if_title(result)}."), *lines]), notes(result.notices)
    )


def _saving(rank: int, saving: Saving, currency: str) -> str:
    about = [f"id {saving.id}", *[f"team {saving.team}"] * bool(saving.team)]
    about += ["it was made, and has come back"] * (saving.state == "come_back")
    return "\n".join(
        [
            paragraph(f"{rank}. {saving.title} ({_worth(saving, currency)})"),
            paragraph(f"[{'; '.join(about)}]", 3),
            *(paragraph(line, 3) for line in saving.evidence),
            *_the_edit(saving),
        ]
    )


def _the_edit(saving: Saving) -> list[str]:
    lines = [paragraph(saving.action, 3)]
    lines += [f"     {printable(line)}" for line in saving.edit.splitlines()]
    if saving.terraform:
        lines.append("   Or in Terraform:")
        lines += [f"     {printable(line)}" for line in saving.terraform.splitlines()]
    lines += [paragraph(step, 3) for step in saving.next_steps]
    return lines + [paragraph(f"Trade-off: {saving.trade_off}", 3)] * bool(saving.trade_off)


def _worth(saving: Saving, currency: str) -> str:
    if saving.monthly is None:
        most = f", at most {format_money(saving.high, currency)} a month" if saving.high else ""
        return CERTAINTY[saving.certainty] + most
    monthly, low, high = (
        format_money(a, currency) for a in (saving.monthly, saving.low, saving.high)
    )
    is_range = saving.low is not None and saving.high is not None and low != high
    return (
        f"{monthly} a month, {f'from {low} to {high}' if is_range else CERTAINTY[saving.certainty]}"
    )


def _saved_so_far(report: SavingsReport) -> str:
    def money(amount: Decimal | None) -> str:
        return format_money(amount, report.currency)

    return _listed(
        f"Saved so far: {money(report.saved_so_far)}, and now {money(report.realized_monthly)} "
        "a month.",
        (
            f"{each.title}: {money(each.monthly)} a month since {each.since}, against "
            f"{money(each.predicted)} predicted."
            if each.state == "made"
            else f"{each.title}: saved {money(each.saved_so_far)}, and came back on {each.since}."
            for each in report.realized
        ),
    )


def _listed(heading: str, lines: Iterable[str]) -> str:
    items = [paragraph(line, 4).replace("    ", "  - ", 1) for line in lines]
    return "\n".join([heading, *items]) if items else ""
