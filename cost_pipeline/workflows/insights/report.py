"""Writes the dashboard and its JSON."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.errors import InputError
from cost_pipeline.insights.dashboard import SCHEMA_VERSION, Dashboard, MergeMark, OpenTask, Share
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.replay import WhatIf
from cost_pipeline.manifest.artifacts import read_unpacked
from cost_pipeline.render.formats.json import compact_json
from cost_pipeline.render.insights.dashboard import dashboard_html
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.costs import split_costs
from cost_pipeline.store.queries.cube import read_cube
from cost_pipeline.store.queries.dbt_cloud import read_cloud_jobs
from cost_pipeline.store.queries.notices import ledger_notices
from cost_pipeline.store.queries.timeline import read_jobs
from cost_pipeline.store.state.records import OpenItem
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.insights.analysis import Analysis, open_analysis
from cost_pipeline.workflows.insights.budgets import budgets_of
from cost_pipeline.workflows.insights.savings import savings_of
from cost_pipeline.workflows.insights.what_if import replay_without
from cost_pipeline.workflows.insights.why import explanation_of
from cost_pipeline.workflows.versioned_json import decode_versioned

_BREAKDOWNS = ("week", "product", "client", "node_type", "basis", "node")
_SHOWN_APART = ("synthetic", "stale", "provisional")
_TOP_NODES = 25
_MOST_STATEMENTS_REPLAYED = 1_000_000
_MOST_MARKED_CHANGES = 20_000


@dataclass(frozen=True)
class WrittenReport:
    html: Path
    json: Path
    report: Dashboard


def write_report(
    settings: Settings,
    out: Path | None = None,
    *,
    since: date | None = None,
    until: date | None = None,
    now: datetime | None = None,
) -> WrittenReport:
    """Every day of the ledger, or those from `since`; causes and savings cover its last 35."""
    page = _page_path(out or settings.home)
    with open_analysis(settings, since, until) as analysis:
        scope = analysis.scope
        period = Period(max(since or date.min, scope.ledger.start), scope.ledger.end)
        report = analysis.shareable(_dashboard(analysis, period, now or datetime.now(UTC)))
    data = page.with_suffix(".json")
    replace_file(data, compact_json(report))
    replace_file(page, dashboard_html(report).encode())
    return WrittenReport(page, data, report)


def redraw_report(data: Path, out: Path | None = None) -> WrittenReport:
    """Draw the page again from its JSON, with no store."""
    fix = "Give the .json file that `cost-pipeline report` wrote beside the page."
    content, newest = read_unpacked(data, fix), ("schema_version", SCHEMA_VERSION)
    report = decode_versioned(
        content, Dashboard, newest, str(data), what="a report's JSON", fix=fix
    )
    page = _page_path(out or data.with_suffix(".html"))
    replace_file(page, dashboard_html(report).encode())
    return WrittenReport(page, data, report)


def _dashboard(analysis: Analysis, period: Period, now: datetime) -> Dashboard:
    scope, settings = analysis.scope, analysis.settings
    costs = {
        key: split_costs(scope.marts, key, period.start, period.end, scope.currency)
        for key in _BREAKDOWNS
    }
    by = {key: tuple(Share(row.key, row.cost) for row in costs[key].rows) for key in _BREAKDOWNS}
    by["node"] = tuple(share for share in by["node"] if share.key)[:_TOP_NODES]
    forecast, budgets = budgets_of(analysis)
    why = explanation_of(analysis)
    notices = ledger_notices(scope.marts, period.start, period.end)
    return Dashboard(
        title=settings.report.title,
        generated_at=now,
        synthetic=scope.marts.synthetic,
        currency=scope.currency,
        period=period,
        settled_until=scope.settled_end,
        total=costs["week"].total,
        by=by,
        why=why,
        savings=savings_of(analysis),
        what_if=_most_frequent_job_dropped(analysis),
        forecast=forecast,
        budgets=budgets,
        merges=_marks(analysis, period),
        open_items=tuple(map(_task, State(settings.home).open_items())),
        sources=analysis.sources(now),
        dbt_cloud_jobs=read_cloud_jobs(scope),
        notices=(
            *(n.message for n in notices if n.kind not in _SHOWN_APART),
            *analysis.currency_notices,
        ),
        cube=read_cube(scope, period, analysis.teams),
    )


def _most_frequent_job_dropped(analysis: Analysis) -> WhatIf | None:
    jobs = read_jobs(analysis.scope)
    if len(jobs) < 2 or sum(job.statements for job in jobs) > _MOST_STATEMENTS_REPLAYED:
        return None
    return replay_without(analysis, jobs[0], None)


def _marks(analysis: Analysis, period: Period) -> tuple[MergeMark, ...]:
    """Newest first. Sweeping edits of long ago are left out when they would swell the page."""
    marks, room = [], _MOST_MARKED_CHANGES
    for merge in reversed(analysis.merges_since(period.start)):
        nodes = tuple(merge.changed) if len(merge.changed) <= room else ()
        room -= len(nodes)
        marks.append(
            MergeMark(
                commit=merge.commit,
                day=merge.merged_at.date(),
                label=merge.label,
                title=merge.title,
                url=merge.url,
                nodes=nodes,
            )
        )
    return tuple(marks)


def _task(item: OpenItem) -> OpenTask:
    pull = item.pull
    return OpenTask(
        node=item.node,
        message=item.message,
        fix=item.fix,
        owner=item.owner,
        opened_on=item.opened_at.date(),
        merge=f"#{pull.number}" if pull and pull.number else item.commit[:7],
        url=item.issue_url or (pull.url if pull else None),
    )


def _page_path(out: Path) -> Path:
    page = out / "report.html" if out.is_dir() or not out.suffix else out
    if page.suffix.lower() == ".json":
        raise InputError(f"{out} would hold the page, not its JSON.", "End --out in .html.")
    return page
