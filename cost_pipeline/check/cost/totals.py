"""Add priced rows up into the report."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from cost_pipeline.check.cost.amounts import NOTHING, ZERO
from cost_pipeline.check.cost.quotes import CostRow, rounded
from cost_pipeline.check.cost.report import CostReport, OneOff
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.manifest.project import Node


def cost_report(
    rows: Sequence[CostRow],
    views: Sequence[Node],
    ignored: set[str],
    usage: Usage | None,
) -> CostReport:
    whole = sum((row.monthly for row in rows), NOTHING)
    known = [row for row in rows if row.monthly.expected is not None]
    methods = sorted({row.quote.method for row in known if row.quote.method})
    one_offs = [
        OneOff(
            node=row.payer.uid,
            name=row.name,
            reason="first_build" if row.quote.base.method == "free" else "full_refresh",
            cost=row.one_off.shown(),
        )
        for row in sorted(rows, key=lambda row: -(row.one_off_dollars.expected or ZERO))
        if row.one_off
    ]
    by_size = sorted(rows, key=lambda row: (-abs(row.monthly.expected or ZERO), row.payer.uid))
    return CostReport(
        monthly_delta=rounded(whole.expected),
        low=rounded(whole.low),
        high=rounded(whole.high),
        method="+".join(methods) or (None if rows else "free"),
        estimated=True,
        known_delta=_sum(known) if known or not rows else None,
        cash_delta=_sum(row for row in known if not row.quote.billing.prepaid) if known else None,
        share_delta=_sum(row for row in known if row.quote.billing.prepaid) if known else None,
        nodes=tuple(row.shown() for row in by_size),
        one_off=tuple(one_offs),
        ignored=tuple(sorted(ignored)),
        basis=(*_outside_readers(views, usage), *_basis(known, usage)),
    )


def _sum(rows: Iterable[CostRow]) -> Decimal | None:
    return rounded(sum((row.monthly.expected or ZERO for row in rows), ZERO))


def _outside_readers(views: Sequence[Node], usage: Usage | None) -> Iterator[str]:
    """Their SQL is never stored, so what a changed view costs them cannot be worked out."""
    for node in views:
        if usage and node.relation and (readers := usage.readers(node.relation)):
            queries = sum(reader.queries for reader in readers)
            yield (
                f"`{node.label}` was also read {queries:,} times in {usage.days} days from "
                "outside dbt. What those queries will cost is not included."
            )


def _basis(rows: Sequence[CostRow], usage: Usage | None) -> Iterator[str]:
    if rates := sorted({row.quote.rate for row in rows if row.quote.rate}):
        yield f"Dry runs are priced at {'; and '.join(rates)}."
    if usage and any(row.runs_source != "assumed" for row in rows):
        yield f"History covers {usage.first_day} to {usage.last_day}."
    if assumed := [row for row in rows if row.runs_source == "assumed"]:
        yield f"Where there is no history, {assumed[0].runs:f} runs a month are assumed."
