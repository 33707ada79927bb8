"""Phrases that several kinds of saving share."""

from datetime import time

from cost_pipeline.insights.savings.facts import Facts, Fall, Workload
from cost_pipeline.insights.savings.offer import Change
from cost_pipeline.insights.savings.saving import Certainty


def times_a_day(rate: float) -> str:
    times, unit = (round(rate, 1), "day") if rate >= 0.95 else (round(rate * 7), "week")
    words: dict[float, str] = {0: "less than once", 1: "once", 2: "twice"}
    return f"{words.get(times) or f'{times:g} times'} a {unit}"


def run_later(what: str, at: time | None) -> Change:
    """For a scheduler whose settings the ledger does not know."""
    when = f"once a day at {at:%H:%M} UTC" if at else "after each load of its input"
    return Change(action="In its scheduler:", edit=f"Run {what} {when}.")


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
