"""A breakdown of the ledger as a table or CSV."""

from collections.abc import Iterable
from dataclasses import astuple, fields
from decimal import Decimal

from cost_pipeline.money import format_money
from cost_pipeline.render.formats.csv import to_csv
from cost_pipeline.render.formats.terminal import printable, text_table
from cost_pipeline.store.queries.costs import Breakdown, CostRow
from cost_pipeline.store.queries.notices import Notice


def costs_csv(costs: Breakdown) -> str:
    header = [costs.by, *(field.name for field in fields(CostRow)[1:]), "currency"]
    return to_csv(header, ((*astuple(row), costs.currency) for row in costs.rows))


def costs_text(costs: Breakdown, top: int | None = None) -> str:
    if not costs.rows:
        return "\n".join(["No costs match.", *notice_lines(costs.notices)])
    named = [row for row in costs.rows if row.key is not None]
    hidden = named[top:] if top else []
    shown = [*named[: len(named) - len(hidden)], *(row for row in costs.rows if row.key is None)]

    def amounts(cost: Decimal | None) -> tuple[str, str]:
        share = f"{cost / costs.total:.1%}" if cost and costs.total else ""
        return format_money(cost, costs.currency), share

    def line(row: CostRow) -> tuple[str, ...]:
        key = f"(no {costs.by.replace('_', ' ')})" if row.key is None else row.key
        listed = "" if row.list_cost is None else format_money(row.list_cost, costs.currency)
        flags = {
            "incomplete": row.incomplete and row.cost is not None,
            "estimate": row.estimated,
            "provisional": row.provisional and costs.by in ("day", "week", "month"),
        }
        notes = ", ".join(flag for flag, applies in flags.items() if applies)
        label = f"{row.name} ({key})" if row.name else key
        return label, *amounts(row.cost), listed, f"{row.builds:,}" if row.builds else "", notes

    header = (costs.by.replace("_", " ").capitalize(), "Cost", "Share", "At list", "Builds", "")
    lines = [header, *map(line, shown)]
    if hidden:
        rest = sum((row.cost for row in hidden if row.cost is not None), Decimal(0))
        lines.append((f"({len(hidden):,} more)", *amounts(rest), "", "", ""))
    total = f"Total, {costs.first_day} to {costs.last_day}"
    lines.append((total, format_money(costs.total, costs.currency), "", "", "", ""))
    table = text_table(lines, numbers=(1, 2, 3, 4))
    return "\n".join([table, "", *notice_lines(costs.notices)]).rstrip()


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    return [f"Note: {printable(notice.message)}" for notice in notices]
