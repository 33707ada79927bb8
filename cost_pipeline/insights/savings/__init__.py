"""What could be saved, ranked by money a month, and what earlier advice has saved.

Each kind is a function from `facts.Facts` to `offer.Offer`s. `kinds` lists those that serve every
platform; a platform adds its own through its record.
"""

from decimal import Decimal

from msgspec import Struct

from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.savings.saving import Realized, Saving


class SavingsReport(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    currency: str
    window: Period
    monthly_spend: Decimal | None
    monthly_total: Decimal | None
    """What all of `savings` would save together; None when there was nothing to go by."""
    savings: tuple[Saving, ...]
    ceilings: tuple[Saving, ...] = ()
    """Spend that could be cut by some unknown part. It is in neither the ranking nor the total."""
    dismissed: tuple[Saving, ...] = ()
    realized: tuple[Realized, ...] = ()
    realized_monthly: Decimal | None = None
    saved_so_far: Decimal | None = None
    """None until a saving has been made."""
    jobs: tuple[str, ...] = ()
    """The jobs that a what-if can replay, most frequent first."""
    notices: tuple[str, ...] = ()
