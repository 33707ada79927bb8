"""A change's cost as plain text. The text and Markdown renderers lay it out and escape it."""

from decimal import Decimal

from cost_pipeline.check.cost.report import CostReport, Estimate, Method, NodeCost, Status
from cost_pipeline.money import format_money
from cost_pipeline.words import some

_METHODS: dict[Method | None, str] = {
    "dry_run": "dry run",
    "dry_run_inlined": "dry run, inlined",
    "scaled_by_dry_run": "history × dry run",
    "history": "history",
    "peers": "other readers",
    "free": "free",
    None: "none",
}
_STATUSES: dict[Status, str] = {
    "not_costed": "not costed",
    "unavailable": "unavailable",
    "not_analysed": "not analysed",
}
_NAMED = 3
_NAME_WIDTH = 60


def cost_headline(cost: CostReport) -> str:
    if not cost.estimated:
        return "Cost was not estimated: there is no warehouse to dry-run on and no usage history."
    if not cost.nodes:
        return "No change in cost: no query that dbt runs reads more or less."
    if cost.monthly_delta is not None:
        amount = _amount(cost.monthly_delta, cost.low, cost.high, signed=True, unit=" a month")
        is_share = cost.share_delta and not cost.cash_delta
        return f"Cost: {amount}{', as a share of prepaid compute' if is_share else ''}."
    unknown = sum(node.monthly_delta is None for node in cost.nodes)
    if cost.known_delta is not None and cost.high is None:
        known = format_money(cost.known_delta, signed=True)
        return f"Cost: unknown for {unknown} of {len(cost.nodes)} nodes; the rest {known} a month."
    return f"Cost: {_amount(None, cost.low, cost.high, signed=True, unit=' a month')}."


def cost_table(cost: CostReport) -> tuple[list[str], list[list[str]]]:
    """A header and a row for each node that has some figure, largest change first."""
    refreshes = any(
        estimate and estimate.amount is not None
        for node in cost.nodes
        for estimate in (node.base_full_refresh, node.head_full_refresh)
    )
    header = ["Node", "A run", *["Full refresh"] * refreshes, "Runs", "A month", "Method"]
    rows = [
        [
            _short(node.name) + f" ({node.kind})" * (node.kind != "modified"),
            _before_and_after(node.base, node.head),
            *[_before_and_after(node.base_full_refresh, node.head_full_refresh)] * refreshes,
            f"{node.runs_per_month:,.0f}{'' if node.runs_source == 'observed' else ' assumed'}",
            _amount(node.monthly_delta, node.low, node.high, signed=True),
            _STATUSES.get(node.status) or _METHODS[node.method],
        ]
        for node in filter(_has_a_figure, cost.nodes)
    ]
    return header, rows


def cost_notes(cost: CostReport) -> list[str]:
    notes = [
        f"Once, for {'the first build' if each.reason == 'first_build' else 'a full refresh'} of "
        f"`{each.name}`: {_amount(each.cost.amount, each.cost.low, each.cost.high)}."
        for each in cost.one_off
    ]
    for note in dict.fromkeys(node.note for node in cost.nodes if node.note):
        names = [f"`{node.name}`" for node in cost.nodes if node.note == note]
        notes.append(f"{some(names, _NAMED)}: {note}.")
    notes += [_writes(node) for node in cost.nodes[:_NAMED] if node.head and node.head.write_bytes]
    if cost.share_delta:
        notes.append(
            f"{format_money(cost.share_delta, signed=True)} a month is a share of prepaid compute, "
            "which changes the bill only if that runs longer or is resized; "
            f"{format_money(cost.cash_delta, signed=True)} is billed by use."
        )
    if cost.ignored:
        notes.append(f"Changes in ignored paths were not priced: {len(cost.ignored)}.")
    return [*notes, *cost.basis]


def _has_a_figure(node: NodeCost) -> bool:
    """The notes name the others, with the reason."""
    sides = (side for side in (node.base, node.head) if side and side.method != "free")
    is_bounded = node.monthly_delta is not None or (node.high is not None and node.low is not None)
    return is_bounded or any(side.high is not None or side.bytes is not None for side in sides)


def _size(size: int) -> str:
    amount = Decimal(size)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.1f} {unit}"
        amount /= 1024
    return f"{amount:,.1f} TiB"


def _short(name: str) -> str:
    """A generated test name can be wider than the screen."""
    return name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 1]}…"


def _writes(node: NodeCost) -> str:
    assert node.head
    whole, written = _size(node.head.bytes or 0), _size(node.head.write_bytes or 0)
    return f"Of the {whole} that a run of `{node.name}` reads, its MERGE adds {written}."


def _before_and_after(before: Estimate | None, after: Estimate | None) -> str:
    return " → ".join(map(_one_run, (before, after))) if before or after else ""


def _one_run(estimate: Estimate | None) -> str:
    if estimate is None or estimate.method == "free":
        return "none"
    if estimate.amount is None:
        shown = "unknown" if estimate.high is None else f"≤{format_money(estimate.high)}"
    elif estimate.low == estimate.high:
        shown = format_money(estimate.amount)
    else:
        mark = "≥" if estimate.high is None else "≤" if estimate.amount == estimate.high else "~"
        shown = mark + format_money(estimate.amount)
    return shown if estimate.bytes is None else f"{shown} ({_size(estimate.bytes)})"


def _amount(
    amount: Decimal | None,
    low: Decimal | None,
    high: Decimal | None,
    *,
    signed: bool = False,
    unit: str = "",
) -> str:
    """An amount with its bounds. A bound alone reads as a bound, never as the amount."""
    middle, least, most = (format_money(each, signed=signed) for each in (amount, low, high))
    if amount is None:
        if high is None:
            return "unknown"
        return f"at most {most}{unit}" if low is None else f"{least} to {most}{unit}"
    if least == most != "unknown":
        return middle + unit
    if high is None:
        return f"about {middle}{unit} (no upper bound)"
    return f"about {middle}{unit} ({f'at most {most}' if low is None else f'{least} to {most}'})"
