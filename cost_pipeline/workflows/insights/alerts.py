"""Sends each alert once, to its owner."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import get_args

from filelock import FileLock
from msgspec.structs import asdict

from cost_pipeline.check.cost.usage import DAYS_A_MONTH
from cost_pipeline.errors import CostPipelineError, InputError, ServiceError
from cost_pipeline.insights.alerts import (
    Alert,
    Delivery,
    Kind,
    News,
    budget_alerts,
    stale_alerts,
)
from cost_pipeline.insights.digest import digest_key, weekly_digest
from cost_pipeline.insights.periods import WEEK
from cost_pipeline.platforms.registry import PLATFORMS, configured
from cost_pipeline.render.formats.json import compact_json
from cost_pipeline.render.insights.alerts import slack_message
from cost_pipeline.settings import Settings
from cost_pipeline.slack import post_message
from cost_pipeline.store.queries.marts import has_marts
from cost_pipeline.store.queries.workloads import read_every_name
from cost_pipeline.store.state import alert_log
from cost_pipeline.store.state.state_file import State
from cost_pipeline.words import did_you_mean
from cost_pipeline.workflows.insights.analysis import Analysis, Findings, open_analysis
from cost_pipeline.workflows.insights.budgets import budgets_of
from cost_pipeline.workflows.insights.savings import savings_of
from cost_pipeline.workflows.insights.why import explanation_of

_DEFAULT_FILE = "alerts.jsonl"


@dataclass(frozen=True)
class _Destination:
    webhook_variable: str | None
    file: Path | None

    @property
    def name(self) -> str:
        """Files share one name, so moving the home or a file repeats nothing."""
        return f"slack:{self.webhook_variable}" if self.webhook_variable else "file"


def send_alerts(
    settings: Settings,
    *,
    now: datetime | None = None,
    dry_run: bool = False,
    on_sent: Callable[[Collection[str], str], object] = lambda keys, destination: None,
) -> Delivery:
    """A failing destination stops no other, and gets its alerts on the next call.

    `on_sent` lets a caller whose disk is thrown away record each delivery elsewhere too.
    """
    now = now or datetime.now(UTC)
    state = State(settings.home)
    sent, held, failures = [], [], {}
    with open_analysis(settings) as analysis, FileLock(settings.home / "alerts.lock"):
        told, snoozed = alert_log.sent_keys(state), alert_log.snoozes(state, now.date())
        for alert in _due(analysis, now, told, snoozed, dry_run=dry_run):
            destination = _destination(settings, alert.owner)
            names = {name.lower() for name in (alert.kind, alert.owner, *alert.subjects) if name}
            shown = analysis.shareable(alert)
            if dry_run or names & snoozed.keys():
                held.append(shown)
            elif destination not in failures:
                try:
                    _deliver(shown, destination, settings, now)
                except CostPipelineError as error:
                    failures[destination] = error
                else:
                    alert_log.record_sent(state, alert.keys, destination.name, now)
                    on_sent(alert.keys, destination.name)
                    sent.append(shown)
    if failures:
        causes = " ".join(
            f"${to.webhook_variable}: {error.cause}" if to.webhook_variable else error.cause
            for to, error in failures.items()
        )
        raise ServiceError(
            f"{len(sent)} alerts were sent. {causes}", next(iter(failures.values())).fix
        )
    return Delivery(tuple(sent), tuple(held), snoozed)


def snooze(settings: Settings, subject: str, days: int, *, today: date | None = None) -> date:
    """Silence a workload, team, budget, platform or kind of alert. Zero days wakes it."""
    subject = subject.strip().lower()
    if days and subject not in (known := _snoozable(settings)):
        raise InputError(
            f"No alert can be about `{subject}`.",
            did_you_mean(subject, known) or "Name a workload, team, budget or kind.",
        )
    until = (today or datetime.now(UTC).date()) + timedelta(days - 1)
    alert_log.snooze(State(settings.home), subject, until)
    return until


def _snoozable(settings: Settings) -> set[str]:
    names: list[str | None] = [*get_args(Kind), *PLATFORMS]
    names += [name for budget in settings.alerts.budgets for name in (budget.name, budget.team)]
    names += [route.owner for route in settings.alerts.routes]
    if has_marts(settings.home):
        with open_analysis(settings) as analysis:
            names += read_every_name(analysis.scope.marts)
            names += [name for h in analysis.findings.histories for name in (h.subject, h.name)]
    return {name.lower() for name in names if name}


def _due(
    analysis: Analysis,
    now: datetime,
    told: Mapping[str, Collection[str]],
    snoozed: Collection[str],
    *,
    dry_run: bool,
) -> list[Alert]:
    settings, currency, today = analysis.settings, analysis.scope.currency, now.date()

    def told_to(owner: str | None) -> Collection[str]:
        return told.get(_destination(settings, owner).name, ())

    # `why` lists what matters to the whole bill. A team wants to hear of its own, however small.
    floor = max(float(settings.alerts.floor), 1) / DAYS_A_MONTH
    findings = Findings(analysis, floor) if floor < analysis.step_floor else analysis.findings
    news = News(today, settings.alerts.floor, currency, told_to, snoozed)
    budgets = budgets_of(analysis)
    pulled = {platform.name: platform.title for platform in configured(settings)}
    alerts = [
        *news.step_alerts(findings.steps),
        *news.spike_alerts(findings.spikes),
        *budget_alerts(budgets, today, currency),
        *stale_alerts(analysis.sources(now), pulled),
    ]
    if settings.alerts.digest and digest_key(today) not in told_to(None):
        two_weeks = analysis.scope.settled_window.days >= 2 * WEEK
        why = explanation_of(analysis, days=WEEK if two_weeks else None)
        if digest := weekly_digest(why, savings_of(analysis, remember=not dry_run), budgets, today):
            alerts.append(digest)
    return [alert for alert in alerts if not all(key in told_to(alert.owner) for key in alert.keys)]


def _destination(settings: Settings, owner: str | None) -> _Destination:
    alerts = settings.alerts
    routes = [route for route in alerts.routes if owner and route.owner.lower() == owner.lower()]
    choices = (
        *(_Destination(route.webhook_variable, route.file) for route in routes),
        _Destination(alerts.webhook_variable, alerts.file),
        _Destination(None, settings.home / _DEFAULT_FILE),
    )
    return next(choice for choice in choices if choice.webhook_variable or choice.file)


def _deliver(alert: Alert, to: _Destination, settings: Settings, now: datetime) -> None:
    if to.webhook_variable:
        url = os.environ.get(to.webhook_variable, "").strip()
        if not url:
            raise InputError("It is not set.", "Set it to the Slack webhook's URL.")
        post_message(url, slack_message(alert, settings.alerts.report_url))
    if to.file:
        try:
            to.file.parent.mkdir(parents=True, exist_ok=True)
            with to.file.open("ab") as file:
                file.write(compact_json({"sent_at": now, **asdict(alert)}) + b"\n")
        except OSError as error:
            raise InputError(
                f"Cannot write {to.file}: {error.strerror}.", "Check the path."
            ) from None
