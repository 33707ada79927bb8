"""One way of pricing a node gives a quote; the report shows it rounded."""

from dataclasses import dataclass
from decimal import Decimal

from cost_pipeline.check.cost.amounts import NOTHING, UNKNOWN, Range
from cost_pipeline.check.cost.report import Estimate, Method, Status

_MICRODOLLAR = Decimal("0.000001")


@dataclass(frozen=True)
class Cost:
    """Dollars for one run of one side."""

    dollars: Range = UNKNOWN
    method: Method | None = None
    bytes: int | None = None
    write_bytes: int | None = None

    def shown(self) -> Estimate:
        return Estimate(
            amount=rounded(self.dollars.expected),
            low=rounded(self.dollars.low),
            high=rounded(self.dollars.high),
            method=self.method,
            bytes=self.bytes,
            write_bytes=self.write_bytes,
        )


FREE = Cost(NOTHING, "free")


@dataclass(frozen=True)
class Gap:
    """Why there is no figure, or no dry run behind it."""

    reason: str
    message: str
    status: Status = "unavailable"


@dataclass(frozen=True)
class Quote:
    base: Cost
    head: Cost
    delta: Range
    method: Method | None
    prepaid: bool = False
    gap: Gap | None = None
    base_full_refresh: Cost | None = None
    head_full_refresh: Cost | None = None


def rounded(amount: Decimal | None) -> Decimal | None:
    """To a millionth of a dollar, which tells one MiB from none. An open end is None."""
    if amount is None or not amount.is_finite():
        return None
    return amount.quantize(_MICRODOLLAR) + 0  # Adding zero drops the sign of -0.
