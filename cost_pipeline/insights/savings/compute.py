"""Spend that builds nothing for production: idle time, failures, CI and development."""

from collections.abc import Iterator

from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.offer import Change, Offer

_SIDE_SPEND = {
    "failed": (
        "Fix what fails or is cancelled",
        "Failed and cancelled statements",
        "Fix the costliest, stop at the first failure, and resume rather than start again:",
        "dbt build --fail-fast\ndbt retry",
    ),
    "ci": (
        "Build less in CI",
        "CI builds",
        "With production's manifest in `prod-artifacts/`, build only what changed:",
        "dbt build --select state:modified+ --defer --state prod-artifacts",
    ),
    "dev": (
        "Build less in development",
        "Development builds",
        "With production's manifest in `prod-artifacts/`, build on no rows until the data matters:",
        "dbt build --select state:modified --defer --state prod-artifacts --empty",
    ),
}


def idle_warehouses(facts: Facts) -> Iterator[Offer]:
    """A warehouse is billed until it has been idle for its whole auto-stop time."""
    for compute in facts.idle_compute():
        edits, idle, current = (
            facts.edits(compute.platform),
            compute.workload,
            compute.auto_stop_minutes,
        )
        soonest = edits.stop_sooner(compute.resource, compute.is_serverless) if edits else None
        if soonest is None or (current and current <= soonest[0]):
            continue
        minutes, change = soonest
        now = f"stops after {current:g} idle minutes" if current else "was never seen to stop"
        restart = "a few seconds" if compute.is_serverless else "a few minutes"
        yield Offer(
            subject=idle.subject,
            daily=facts.idle_past(compute, minutes),
            title=f"Stop the warehouse `{idle.name}` after {minutes} min idle",
            evidence=(
                f"It {now}, and idles for {facts.money(idle.cost)}, "
                f"{min(idle.cost / compute.bill, 1):.0%} of its bill.",
                f"The figure is each idle stretch's cost past {minutes} min.",
            ),
            change=change,
            trade_off=f"The first query after a stop waits {restart}, and finds the cache cold.",
        )


def side_spend(facts: Facts) -> Iterator[Offer]:
    for spend in facts.side_spend():
        title, what, action, edit = _SIDE_SPEND[spend.kind]
        largest = ", ".join(f"`{name}`" for name in spend.largest)
        yield Offer(
            kind=f"{spend.kind}_spend",
            subject=f"stage:{spend.kind}",
            daily=spend.cost,
            certainty="at_most",
            title=title,
            evidence=(f"{what} cost {facts.money(spend.cost)}. The most went on {largest}.",),
            change=Change(action=action, edit=edit),
            trade_off="",
        )
