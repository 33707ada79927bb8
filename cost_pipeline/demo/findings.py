"""The demo's closing words. Every figure is read back from what the graph stored."""

import shlex
import textwrap
from collections.abc import Iterator
from decimal import Decimal

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.demo.company import DRIFTING, Company
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.terminal import paragraph, sections
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline.workflows.insights.why import explain

_SHOWN = 4


def findings(company: Company, data_diff: str) -> str:
    settings = company.settings
    return sections(
        *(
            "\n".join(lines)
            for lines in (
                _bill(settings),
                _jump(settings),
                _savings(settings),
                _pull_requests(settings),
            )
        ),
        f"What `diff --execute` finds on {DRIFTING.name}\n{textwrap.indent(data_diff, '  ')}",
        f"The report: {settings.home / 'report.html'}",
        "Next\n"
        "  cost-pipeline demo --serve    the Dagster UI on this company\n"
        f"  cd {shlex.quote(str(company.folder))}\n"
        "  cost-pipeline why             or costs, savings, items",
    )


def _bill(settings: Settings) -> Iterator[str]:
    with open_marts(settings.home) as marts:
        platforms, teams = read_costs(marts, "platform"), read_costs(marts, "team")
    total = format_money(platforms.total)
    yield f"Sample Shop (synthetic) spent {total} from {teams.first_day} to {teams.last_day}"
    for costs in (platforms, teams):
        yield paragraph(
            ", ".join(f"{row.key or 'no team'} {format_money(row.cost)}" for row in costs.rows), 2
        )


def _jump(settings: Settings) -> Iterator[str]:
    why = explain(settings)
    yield "Why the bill went up"
    for outcome in why.predictions:
        steps = [step for step in why.steps if step.commit == outcome.commit]
        if steps and steps[0].monthly > 0:
            predicted = _monthly(outcome.predicted)
            yield f"  {outcome.merged_on}  Merged {outcome.merge}"
            yield f"  {'':10}  Its check had predicted {predicted}."
            yield f"  {min(step.date for step in steps)}  These steps are blamed on it:"
            for step in steps[:_SHOWN]:
                yield f"  {'':10}  {_monthly(step.monthly):>18}  {short_name(step.node)}"
            if smaller := len(steps[_SHOWN:]):
                yield f"  {'':30}  and {smaller} smaller"
            yield f"  {'':10}  In all, the bill moved by {_monthly(outcome.actual)}."
    for spike in why.spikes[:_SHOWN]:
        yield f"  {spike.date}  {spike.name} cost {format_money(spike.amount)} more than usual."


def _savings(settings: Settings) -> Iterator[str]:
    report = find_savings(settings)
    yield "What to do"
    for saving in report.savings[:_SHOWN]:
        yield f"  {format_money(saving.monthly):>10} a month  {saving.title}"
    yield f"\nSaved so far: {format_money(report.saved_so_far)}"
    for made in report.realized:
        yield f"  {format_money(made.monthly):>10} a month  {made.title}"
        yield f"  {'':18}  Made on {made.since}; we had predicted {format_money(made.predicted)}."


def _pull_requests(settings: Settings) -> Iterator[str]:
    state = State(settings.home)
    yield "Open pull requests"
    for record in sorted(state.checks(), key=lambda record: record.outcome):
        yield f"  {record.outcome:8} #{record.number} {record.title}"
        report = state.report(record)
        if report and report.verdict != "safe" and report.findings:
            yield paragraph(report.findings[0].message, 11)


def _monthly(amount: Decimal | None) -> str:
    return f"{format_money(amount, signed=True)} a month"
