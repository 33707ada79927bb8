"""The report in brief: for the terminal, and for the report asset in Dagster's UI."""

import base64

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.dashboard import Dashboard
from cost_pipeline.insights.digest import TOP, cause_lines, change_line, team_lines
from cost_pipeline.insights.findings import described
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.markdown import sentence

_LABELS = {
    "currency": "currency",
    "period": "whole period",
    "total": "whole period: spend",
    "last_period_days": "latest period",
    "last_period": "latest period: spend",
    "compared_with": "latest period: compared with",
    "change": "latest period: change",
    "month_end_forecast": "month-end forecast",
    "monthly_savings": "savings on offer, a month",
    "saved_so_far": "saved so far",
    "steps": "steps in dbt nodes",
    "other_steps": "steps in other workloads",
    "spikes": "spikes",
    "open_items": "open items",
    "stale_sources": "stale sources",
}
_WORKLOADS_LISTED = 5
_WEEKS_DRAWN = 12
_BAR_WIDTH, _BAR_HEIGHT = 64, 110


def headline(report: Dashboard) -> dict[str, str | float | int]:
    """Unknowns are left out. `total` covers `period`, and `last_period` `last_period_days`."""
    why, change = report.why, report.why.change
    amounts = {
        "total": report.total,
        "last_period": change.cost_after if change else None,
        "change": change.change if change else None,
        "month_end_forecast": report.forecast.month_end,
        "monthly_savings": report.savings.monthly_total,
        "saved_so_far": report.savings.saved_so_far,
    }
    return {
        "period": str(report.period),
        "currency": report.currency,
        **(
            {"last_period_days": str(change.after), "compared_with": str(change.before)}
            if change
            else {}
        ),
        **{name: float(round(amount, 2)) for name, amount in amounts.items() if amount is not None},
        "steps": len(why.steps),
        "other_steps": len(why.other_steps),
        "spikes": len(why.spikes),
        "open_items": len(report.open_items),
        "stale_sources": sum(source.problem is not None for source in report.sources),
    }


def asset_metadata(report: Dashboard) -> dict[str, str | float | int]:
    """The headline, with each figure beside the days that it covers. Dagster plots the numbers."""
    figures = headline(report)
    return {label: figures[key] for key, label in _LABELS.items() if key in figures}


def summary_line(report: Dashboard) -> str:
    total = f"{format_money(report.total, report.currency)} from {report.period}"
    change = report.why.change
    moved = f"; {change_line(change, report.currency)}" if change else ""
    return f"{total}{moved}." + (" These figures are synthetic." if report.synthetic else "")


def markdown(report: Dashboard) -> str:
    causes = cause_lines(report.why)
    savings = [
        f"{format_money(saving.monthly, report.currency)} a month: {saving.title}"
        for saving in report.savings.savings[:TOP]
    ]
    names = dict(zip(report.cube.labels["workload"], report.cube.names, strict=True))
    workloads = [
        f"{described(share.key, names.get(share.key) or short_name(share.key))}: "
        + format_money(share.cost, report.currency)
        for share in report.by["workload"][:_WORKLOADS_LISTED]
        if share.key
    ]
    latest = report.why.change.after if report.why.change else report.period
    chart = base64.b64encode(_weekly_chart(report).encode()).decode()
    blocks = [
        sentence(summary_line(report)),
        f"![Spend by week](data:image/svg+xml;base64,{chart})",
    ]
    for title, lines in (
        (f"What moved it, {latest}", causes),
        (f"Teams, {latest}", team_lines(report.why)),
        (f"Top workloads, {report.period}", workloads),
        ("What to do", savings),
        ("Notes", report.notices),
    ):
        if lines:
            blocks += [f"### {title}", "\n".join(f"- {sentence(line)}" for line in lines)]
    return "\n\n".join(blocks)


def _weekly_chart(report: Dashboard) -> str:
    weeks = report.by["week"][-_WEEKS_DRAWN:]
    top = max((week.cost or 0 for week in weeks), default=0)
    bars = []
    for position, week in enumerate(weeks):
        height = round(max(week.cost or 0, 0) / top * _BAR_HEIGHT) if top > 0 else 0
        y, figure = 20 + _BAR_HEIGHT - height, "?" if week.cost is None else f"{week.cost:,.0f}"
        fill = "#4676dd66" if week.key and report.is_partial_week(week.key) else "#4676dd"
        bars.append(
            f'<g transform="translate({position * _BAR_WIDTH + _BAR_WIDTH // 2})">'
            f'<rect x="-26" y="{y}" width="52" height="{height}" fill="{fill}"/>'
            f'<text y="{y - 5}">{figure}</text>'
            f'<text y="{_BAR_HEIGHT + 36}">{(week.key or "")[5:]}</text></g>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(weeks) * _BAR_WIDTH}" '
        f'height="{_BAR_HEIGHT + 42}" font-family="sans-serif" font-size="12" text-anchor="middle" '
        f'fill="#808a99">{"".join(bars)}</svg>'
    )
