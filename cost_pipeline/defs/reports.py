"""What is made from the published ledger: the usage file, the report and the alerts."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.defs.failures import explained
from cost_pipeline.defs.naming import ON_NEW_DATA, Names
from cost_pipeline.render.insights import report_summary
from cost_pipeline.settings import Settings
from cost_pipeline.store.ingest.synthetic import is_synthetic
from cost_pipeline.store.queries.marts import has_marts
from cost_pipeline.workflows.insights.alerts import send_alerts
from cost_pipeline.workflows.insights.report import write_report
from cost_pipeline.workflows.pricing.usage import USAGE_FILE, publish_usage

REPORTS_JOB = "report_and_alert"

OnAlert = Callable[[Collection[str], str], object]
"""Hears the keys and the destination of each alert as it is sent."""


def unheard(keys: Collection[str], destination: str) -> None:
    """A home that lasts needs no other record of an alert."""


def definitions(settings: Settings, on_alert: OnAlert) -> dg.Definitions:
    names = Names.of(settings)
    assets = [_report_asset(settings), _alerts_asset(settings, on_alert)]
    job = dg.define_asset_job(
        names.name(REPORTS_JOB), assets, description="Write the report and send what is new."
    )

    @dg.schedule(
        name=names.name("reports_schedule"),
        job=job,
        cron_schedule=settings.pipeline.report_cron,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Reports even when no pull works, which is when a stale source needs an alert.",
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        if has_marts(settings.home):
            return dg.RunRequest()
        return dg.SkipReason("There is no ledger yet: pull a platform or import its tables.")

    return dg.Definitions(assets=assets, jobs=[job], schedules=[schedule])


def usage_asset(settings: Settings) -> dg.AssetsDefinition:
    names = Names.of(settings)

    @dg.asset(
        key=names.key("ledger", "usage_file"),
        deps=[names.key("ledger", mart) for mart in ("fct_builds", "fct_reads")],
        group_name=names.name("ledger"),
        kinds={"json"},
        automation_condition=ON_NEW_DATA,
    )
    def usage_file() -> dg.MaterializeResult[None]:
        """Each node's builds, cost and readers: what a check needs to price a change."""
        with explained():
            usage = publish_usage(settings)
        if usage is None:
            return dg.MaterializeResult(metadata={"days": 0})
        return dg.MaterializeResult(
            metadata={
                "path": dg.MetadataValue.path(settings.home / USAGE_FILE),
                "days": usage.days,
                "last day": str(usage.last_day),
                "nodes": sum(map(len, usage.projects.values())),
            }
        )

    return usage_file


def _report_asset(settings: Settings) -> dg.AssetsDefinition:
    names = Names.of(settings)

    @dg.asset(
        key=names.key("reports", "weekly_report"),
        deps=_inputs(settings),
        group_name=names.name("reports"),
        kinds={"html"},
        automation_condition=_once_there_is_a_ledger(names),
    )
    def weekly_report() -> dg.MaterializeResult[None]:
        """Where the money went, what moved it and what to do. A copy is kept for each week."""
        with explained():
            written = write_report(settings, remember=True)
        weekly = settings.home / "reports" / f"{datetime.now(UTC):%G-W%V}.html"
        replace_file(weekly, written.html.read_bytes())
        return dg.MaterializeResult(
            metadata={
                **({"data": "synthetic"} if is_synthetic(settings.home) else {}),
                **report_summary.asset_metadata(written.report),
                "summary": dg.MetadataValue.md(report_summary.markdown(written.report)),
                "report": dg.MetadataValue.path(written.html),
            }
        )

    return weekly_report


def _alerts_asset(settings: Settings, on_alert: OnAlert) -> dg.AssetsDefinition:
    names = Names.of(settings)

    @dg.asset(
        key=names.key("reports", "cost_alerts"),
        deps=_inputs(settings),
        group_name=names.name("reports"),
        kinds={"python"},
        automation_condition=_once_there_is_a_ledger(names),
    )
    def cost_alerts() -> dg.MaterializeResult[None]:
        """Steps, spikes, budgets, stale sources and the weekly digest, each sent once."""
        with explained():
            delivery = send_alerts(settings, on_sent=on_alert)
        titles = [{"kind": alert.kind, "title": alert.title} for alert in delivery.sent]
        return dg.MaterializeResult(
            metadata={"sent": len(delivery.sent), "held": len(delivery.held), "alerts": titles}
        )

    return cost_alerts


def _inputs(settings: Settings) -> list[dg.AssetKey]:
    names = Names.of(settings)
    merges = [names.key("merges", "merge_diff")] if settings.repositories else []
    return [names.key("ledger", "fct_costs"), *merges]


def _once_there_is_a_ledger(names: Names) -> dg.AutomationCondition[Any]:
    costs = dg.AssetSelection.assets(names.key("ledger", "fct_costs"))
    return ON_NEW_DATA & ~dg.AutomationCondition.any_deps_missing().allow(costs)
