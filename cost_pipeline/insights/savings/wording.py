"""Phrases that several kinds of saving share."""

from cost_pipeline.insights.savings.facts import Facts, Fall, Workload
from cost_pipeline.insights.savings.saving import Certainty


def times_a_day(rate: float) -> str:
    if rate < 0.75:
        return f"{rate * 7:.1f} times a week"
    times = round(rate, 1)
    return {1.0: "once a day", 2.0: "twice a day"}.get(times) or f"{times:g} times a day"


def certainty_of(fall: Fall) -> Certainty:
    return "estimated" if fall.is_shared else "measured"


def on_shared_compute(facts: Facts, fall: Fall) -> tuple[str, ...]:
    if not fall.is_shared:
        return ()
    return (
        "That is a share of compute that others use too. Replayed without this work, its bill "
        f"falls by {facts.money(fall.daily)}.",
    )


def named(facts: Facts, workload: Workload) -> str:
    """A query has no name but a description, so it goes by what it writes."""
    if workload.subject.startswith("query:") and (tables := facts.writes(workload.subject)):
        return f"the query that writes `{min(tables)}`"
    return f"`{workload.name}`"
