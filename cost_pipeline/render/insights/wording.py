"""Wording that the terminal and the dashboard share."""

from cost_pipeline.insights.findings import name_of_group
from cost_pipeline.insights.predictions import Status
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.insights.savings.saving import Certainty
from cost_pipeline.money import format_money

CERTAINTY: dict[Certainty, str] = {
    "measured": "measured",
    "estimated": "estimated",
    "at_most": "at most",
    "unknown": "no figure",
}
OUTCOME: dict[Status, str] = {
    "measured": "measured",
    "waiting": "waiting for a week of bills",
    "no_history": "too little history",
    "overlapped": "mixed with another change",
}
BELOW_ZERO = (
    "An amount below zero is a credit or a correction on the bill, or the remainder on a day whose "
    "queries add up to more than was billed."
)


def kind_of(subject: str, name: str) -> str:
    """The word to put before a workload's name; empty where the name already says what it is."""
    kind = subject.partition(":")[0].replace("_", " ")
    is_said = ":" not in subject or kind == "query" or name.lower().startswith(f"{kind} ")
    return "" if is_said or name_of_group(subject, {}) else kind


def what_if_title(result: WhatIf) -> str:
    change = f"Keeping 1 run in {result.keep_every} of" if result.keep_every else "Dropping"
    monthly = format_money(result.monthly, result.currency)
    return f"{change} `{result.job}` saves about {monthly} a month"


def what_if_lines(result: WhatIf) -> list[str]:
    saving, attributed, testing, elsewhere = (
        format_money(amount, result.currency)
        for amount in (
            result.saving,
            result.attributed,
            result.testing_monthly,
            result.testing_elsewhere_monthly,
        )
    )
    verdict = (
        "Slowing this job is not enough: the tests that stay cost more than it saves."
        if result.testing_elsewhere_monthly > result.monthly
        else "This saves more than the tests outside it cost."
    )
    lines = [
        f"Replayed from {result.window} without {result.runs_dropped} of its {result.runs} runs, "
        f"the bill falls by {saving}. Their share of the bill was {attributed}.",
        f"Testing costs {testing} a month, {elsewhere} of it outside this job. {verdict}",
    ]
    if result.on_dbt_cloud:
        meter = f"{format_money(result.meter_monthly)} a month"
        lines.append(f"The further saving on dbt Cloud's meter of models built is {meter}.")
    return lines
