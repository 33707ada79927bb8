"""The whole graph for one set of settings, shared by production, the demo and the tests."""

import warnings
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg
from dagster._utils.schedules import is_valid_cron_string

from cost_pipeline.defs import merges, pull_requests, pulls, reports
from cost_pipeline.defs.ledger import ledger_asset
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
    settings = replace(settings, home=settings.home.resolve())
    _refuse_bad_timing(settings.pipeline)
    names = Names.of(settings)
    ledger = [ledger_asset(settings), reports.usage_asset(settings)]
    return dg.Definitions.merge(
        pulls.definitions(settings),
        merges.definitions(settings),
        pull_requests.definitions(settings),
        reports.definitions(settings, on_alert),
        dg.Definitions(
            assets=ledger,
            jobs=[
                dg.define_asset_job(
                    names.name(LEDGER_JOB),
                    ledger,
                    description="Price the days that changed, and publish the marts and usage.",
                )
            ],
            sensors=[
                dg.AutomationConditionSensorDefinition(
                    names.name("new_data_sensor"),
                    target=dg.AssetSelection.all(),
                    default_status=dg.DefaultSensorStatus.RUNNING,
                    description="Build the ledger, the report and the alerts after a pull.",
                )
            ],
            # Steps take turns at one file anyway, and a process each would cost seconds of imports.
            executor=dg.in_process_executor,
        ),
    )


def _refuse_bad_timing(pipeline: PipelineSettings) -> None:
    for key in ("pull_cron", "report_cron"):
        if not is_valid_cron_string(getattr(pipeline, key)):
            raise InputError(
                f"`pipeline.{key}` is not a cron schedule.", 'Write five fields, as in "0 6 * * *".'
            )
    if pipeline.first_day > datetime.now(UTC).date():
        raise InputError("`pipeline.first_day` is in the future.", "Give an earlier day.")
