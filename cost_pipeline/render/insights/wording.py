"""Wording that the terminal and the dashboard share."""

from cost_pipeline.insights.predictions import MethodError, Status
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.insights.savings.saving import Certainty
from cost_pipeline.money import format_money
from cost_pipeline.words import count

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
PREDICTIONS = "What each merge adds a month, as its check predicted and as the bill then showed"
BELOW_ZERO = (
    "An amount below zero is a credit or a correction on the bill, or the remainder on a day whose "
    "queries add up to more than was billed."
)


def method_line(method: MethodError, currency: str) -> str:
    miss, bias = (format_money(abs(each), currency) for each in (method.mean_miss, method.bias))
    share = "" if method.error is None else f", or {method.error:.0%} of the actual changes"
    lean = f" They were {bias} too {'high' if method.bias > 0 else 'low'} on balance."
    return (
        f"Predictions by the `{method.method}` method, for {count(method.estimates, 'node')}, "
        f"missed by {miss} a month on average{share}.{lean if method.bias else ''} "
        f"The predicted range held for {method.within_range:,} of them."
    )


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
    idle = ", and the rest is idle time that they cause" * (result.saving > result.attributed)
    lines = [
        f"Replayed from {result.window} without {result.runs_dropped} of its {result.runs} runs, "
        f"the bill falls by {saving}. Their share of the bill was {attributed}{idle}.",
    ]
    tests = f"Testing costs {testing} a month, {elsewhere} of it outside this job."
    if result.testing_elsewhere_monthly > result.monthly:
        lines.append(f"{tests} The tests that stay cost more than this saves.")
    elif result.testing_elsewhere_monthly < result.testing_monthly:
        lines.append(f"{tests} This saves more than the tests outside it cost.")
    if result.on_dbt_cloud:
        meter = f"{format_money(result.meter_monthly)} a month"
        lines.append(f"The further saving on dbt Cloud's meter of models built is {meter}.")
    return lines
