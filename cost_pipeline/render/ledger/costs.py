"""A breakdown of the ledger as a table or CSV."""

from collections.abc import Iterable
from decimal import Decimal

from cost_pipeline.money import format_money
from cost_pipeline.render.formats.csv import to_csv
from cost_pipeline.render.formats.terminal import printable, text_table
from cost_pipeline.store.queries.costs import PERIODS, Breakdown, CostRow
from cost_pipeline.store.queries.notices import Notice

_CSV_COLUMNS = ("cost", "list_cost", "builds", "name", "incomplete", "estimated", "provisional")
_HASH_SHOWN = 8


def costs_csv(costs: Breakdown) -> str:
    spread = ["cost_after_spread"] if _is_spread(costs) else []

    def cells(row: CostRow, columns: Iterable[str]) -> list[object]:
        return [getattr(row, column) for column in columns]

    return to_csv(
        [*costs.keys, *_CSV_COLUMNS, "currency", *spread],
        ([*r.keys, *cells(r, _CSV_COLUMNS), costs.currency, *cells(r, spread)] for r in costs.rows),
    )


def costs_text(costs: Breakdown, top: int | None = None) -> str:
    if not costs.rows:
        return "\n".join(["No costs match.", *notice_lines(costs.notices)])
    named = [row for row in costs.rows if row.key is not None]
    hidden = named[top:] if top else []
    shown = [*named[: len(named) - len(hidden)], *(row for row in costs.rows if row.key is None)]
    is_spread, blanks = _is_spread(costs), [""] * (len(costs.keys) - 1)

    def amounts(cost: Decimal | None, after_spread: Decimal | None) -> list[str]:
        share = f"{cost / costs.total:.1%}" if cost and costs.total else ""
        after = [format_money(after_spread, costs.currency)] if is_spread else []
        return [format_money(cost, costs.currency), share, *after]

    def line(row: CostRow) -> list[str]:
        listed = "" if row.list_cost is None else format_money(row.list_cost, costs.currency)
        flags = {
            "incomplete": row.incomplete and row.cost is not None,
            "estimate": row.estimated,
            "provisional": row.provisional and not PERIODS.keys().isdisjoint(costs.keys),
        }
        return [
            *map(_label, costs.keys, row.keys, row.names),
            *amounts(row.cost, row.cost_after_spread),
            listed,
            f"{row.builds:,}" if row.builds else "",
            ", ".join(flag for flag, applies in flags.items() if applies),
        ]

    figures = ["Cost", "Share", *(["After spread"] if is_spread else []), "At list", "Builds"]
    lines = [[*(_words(key).capitalize() for key in costs.keys), *figures, ""], *map(line, shown)]
    if hidden:
        rest = sum(filter(None, (row.cost for row in hidden)), Decimal(0))
        after = sum(filter(None, (row.cost_after_spread for row in hidden)), Decimal(0))
        lines.append([f"({len(hidden):,} more)", *blanks, *amounts(rest, after), "", "", ""])
    total, _, *after_spread = amounts(costs.total, costs.total)
    period = f"Total, {costs.first_day} to {costs.last_day}"
    lines.append([period, *blanks, total, "", *after_spread, "", "", ""])
    table = text_table(lines, numbers=range(len(costs.keys), len(costs.keys) + len(figures)))
    return "\n".join([table, "", *notice_lines(costs.notices)]).rstrip()


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    return [f"Note: {printable(notice.message)}" for notice in notices]


def _is_spread(costs: Breakdown) -> bool:
    return any(row.cost_after_spread is not None for row in costs.rows)


def _words(key: str) -> str:
    return key.replace(":", " ", 1) if ":" in key else key.replace("_", " ")


def _label(by: str, key: str | None, name: str | None) -> str:
    if key is None:
        return f"(no {_words(by)})"
    if (by, key) == ("basis", "unattributed"):
        return "no query (see --by workload)"
    if by == "workload" and key.startswith("query:"):
        key = key[: len("query:") + _HASH_SHOWN]
    if not name or name in key:
        return key
    return name if by == "workload" and key.partition(":")[2] in name.split() else f"{name} ({key})"
