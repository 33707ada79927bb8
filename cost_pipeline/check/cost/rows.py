"""A priced node or file, as the limits judge it and as the report shows it."""

from dataclasses import dataclass
from decimal import Decimal

from cost_pipeline.check.cost.amounts import NOTHING, Range
from cost_pipeline.check.cost.quotes import Cost, Quote, rounded
from cost_pipeline.check.cost.report import Estimate, NodeCost, PayerKind, RunsSource


@dataclass(frozen=True)
class Payer:
    uid: str
    kind: PayerKind
    cause: str


@dataclass(frozen=True)
class Row:
    payer: Payer
    name: str
    paths: tuple[str, ...]
    """Its file, from the dbt project and from the repository."""
    tags: tuple[str, ...]
    quote: Quote
    runs: Decimal
    runs_source: RunsSource
    one_off: Cost | None = None

    @property
    def monthly(self) -> Range:
        return self.quote.delta * self.runs

    @property
    def one_off_dollars(self) -> Range:
        return self.one_off.dollars if self.one_off else NOTHING

    def shown(self) -> NodeCost:
        quote, monthly = self.quote, self.monthly
        return NodeCost(
            node=self.payer.uid,
            name=self.name,
            kind=self.payer.kind,
            cause=self.payer.cause,
            status=quote.gap.status if quote.gap and monthly.expected is None else "priced",
            monthly_delta=rounded(monthly.expected),
            low=rounded(monthly.low),
            high=rounded(monthly.high),
            method=quote.method,
            runs_per_month=round(self.runs, 1),
            runs_source=self.runs_source,
            base=quote.base.shown(),
            head=quote.head.shown(),
            run_delta=Cost(quote.delta, quote.method).shown(),
            base_full_refresh=_shown(quote.base_full_refresh),
            head_full_refresh=_shown(quote.head_full_refresh),
            prepaid=quote.prepaid,
            note=quote.gap.message if quote.gap else "",
        )


def _shown(cost: Cost | None) -> Estimate | None:
    return cost.shown() if cost else None
