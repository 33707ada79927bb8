"""Savings, ranked by money a month. Each rule is a function of the facts."""

from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.savings import compute, data_tests, models
from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.saving import Saving, Unclaimed

RULES = (
    # Earlier rules claim a node first: there is no point in tuning what should not be built.
    models.unread_models,
    data_tests.tests_on_views,
    data_tests.tests_of_unchanged_data,
    models.tables_to_make_incremental,
    models.abandoned_relations,
    compute.idle_warehouses,
    compute.side_spend,
)


class SavingsReport(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    currency: str
    window: Period
    monthly_spend: Decimal | None
    monthly_total: Decimal | None
    """The sum of the savings that have a figure; None when there was nothing to go by."""
    savings: tuple[Saving, ...]
    jobs: tuple[str, ...] = ()
    """The jobs that a what-if can replay, most frequent first."""
    notices: tuple[str, ...] = ()


def rank_savings(facts: Facts) -> tuple[Saving, ...]:
    unclaimed = Unclaimed(facts)
    found = [saving for rule in RULES for saving in rule(facts, unclaimed)]
    return tuple(sorted(found, key=lambda s: (s.monthly is None, -(s.monthly or 0), s.title)))
