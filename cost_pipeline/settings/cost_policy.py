"""The `check.cost` section: how much dearer a change may make things."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class CostPolicy:
    max_monthly_increase: Decimal | None = None
    """The most that a change may add to the monthly bill, in dollars."""
