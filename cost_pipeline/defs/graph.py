"""The whole graph for one set of settings, shared by production, the demo and the tests."""

import warnings
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg

from cost_pipeline.defs import merges, pull_requests, pulls, reports
from cost_pipeline.defs.naming import Names
from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.settings.pipeline import PipelineSettings

LEDGER_JOB = "build_ledger"

# These speak to us, about single-run backfills, and a user can do nothing about them.
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def build_definitions(
    settings: Settings, on_alert: reports.OnAlert = reports.unheard
) -> dg.Definitions:
    from cost_pipeline.defs.ledger import ledger_asset, nodes_spec

    settings = replace(settings, home=settings.home.resolve())
    names = Names.of(settings)
    ledger = [ledger_asset(settings), reports.usage_asset(settings)]
    job = dg.define_asset_job(
        names.name(LEDGER_JOB),
        ledger,
        description="Price the days that changed, and publish the marts and usage.",
    )
    sensor = dg.AutomationConditionSensorDefinition(
        names.name("new_data_sensor"),
        target=dg.AssetSelection.all(),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Build the ledger, the report and the alerts after a pull.",
    )
    return dg.Definitions.merge(
        without_ledger(settings, on_alert),
        dg.Definitions(assets=[*ledger, nodes_spec(settings)], jobs=[job], sensors=[sensor]),
    )


def without_ledger(settings: Settings, on_alert: reports.OnAlert) -> dg.Definitions:
    """The ledger's assets import dbt, which takes seconds that a run with no new rows can save."""
    _refuse_bad_timing(settings.pipeline)
    return dg.Definitions.merge(
        pulls.definitions(settings),
        merges.definitions(settings),
        pull_requests.definitions(settings),
        reports.definitions(settings, on_alert),
        # Steps take turns at one file anyway, and a process each would cost seconds of imports.
        dg.Definitions(executor=dg.in_process_executor),
    )


def _refuse_bad_timing(pipeline: PipelineSettings) -> None:
    for key in ("pull_cron", "report_cron"):
        try:
            dg.ScheduleDefinition(job_name="any", cron_schedule=getattr(pipeline, key))
        except dg.DagsterInvalidDefinitionError:
            raise InputError(
                f"`pipeline.{key}` is not a cron schedule.", 'Write five fields, as in "0 6 * * *".'
            ) from None
    if pipeline.first_day > datetime.now(UTC).date():
        raise InputError("`pipeline.first_day` is in the future.", "Give an earlier day.")
