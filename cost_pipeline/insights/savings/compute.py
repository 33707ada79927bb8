"""Savings on spend that builds nothing for production: idle time, failures, CI and development."""

from collections.abc import Iterator

from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.savings.facts import AUTO_STOP_CHOICES, Facts
from cost_pipeline.insights.savings.saving import Saving, Unclaimed, a_month, worthwhile

_SIDE_SPEND = {
    "failed": (
        "Fix what fails or is cancelled",
        "Failed and cancelled statements",
        "Fix the costliest, stop at the first failure, and resume rather than start again:",
        "dbt build --fail-fast\ndbt retry",
    ),
    "idle_slot": (
        "Pay for fewer idle slots",
        "Reserved slots that ran nothing",
        "Lower the baseline and let it autoscale. A commitment is owed until it ends:",
        "bq update --reservation --slots=0 --autoscale_max_slots=MAX RESERVATION",
    ),
    "ci": (
        "Build less in CI",
        "CI targets",
        "Build only what changed, on production's parents:",
        "dbt build --select state:modified+ --defer --state PRODUCTION_ARTIFACTS",
    ),
    "dev": (
        "Build less in development",
        "Development targets",
        "Defer to production, and build on no rows until the data matters:",
        "dbt build --select MODEL --defer --state PRODUCTION_ARTIFACTS --empty",
    ),
}


def idle_warehouses(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """A warehouse is billed until it has been idle for its whole auto-stop time."""
    for warehouse in facts.warehouses:
        current = warehouse.auto_stop_minutes
        serverless = warehouse.serverless or (current or 10) < AUTO_STOP_CHOICES[1]
        minutes = AUTO_STOP_CHOICES[0 if serverless else 1]
        saved = warehouse.idle_past[minutes]
        if (current and current <= minutes) or not worthwhile(saved):
            continue
        now = f"stops after {current:g} idle minutes" if current else "was never seen to stop"
        restart = "a few seconds" if serverless else "a few minutes"
        yield Saving(
            kind="idle_warehouse",
            node=None,
            monthly=per_month(saved),
            certainty="estimated",
            title=f"Stop the warehouse `{warehouse.name}` after {minutes} min idle",
            evidence=(
                f"It {now}, and idles for {a_month(facts, warehouse.idle)}, "
                f"{warehouse.idle / warehouse.cost:.0%} of its bill.",
                f"The figure is each idle stretch's cost past {minutes} min. The next query then "
                f"waits {restart}, and finds the disk cache cold.",
            ),
            action="In the warehouse's settings, Terraform or the Warehouses API, set:",
            edit=f"auto_stop_mins = {minutes}",
        )


def side_spend(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    for spend in facts.side_spend:
        if not worthwhile(spend.cost):
            continue
        title, what, action, edit = _SIDE_SPEND[spend.kind]
        largest = ", ".join(f"`{name}`" for name in spend.largest)
        yield Saving(
            kind=f"{spend.kind}_spend",
            node=None,
            monthly=per_month(spend.cost),
            certainty="at_most",
            title=title,
            evidence=(f"{what} cost {a_month(facts, spend.cost)}, led by {largest}.",),
            action=action,
            edit=edit,
        )
