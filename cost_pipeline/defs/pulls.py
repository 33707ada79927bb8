"""A daily-partitioned asset per source table, and a job and a schedule per platform."""

from datetime import date, timedelta

import dagster as dg

from cost_pipeline.defs.failures import at_work, free_pool
from cost_pipeline.defs.naming import Names
from cost_pipeline.defs.platform_resources import platform_resources
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES, platform_named
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.pull import offered_tables, pull, pulled_until


def definitions(settings: Settings) -> dg.Definitions:
    days = dg.DailyPartitionsDefinition(start_date=str(settings.pipeline.first_day), end_offset=1)
    platforms = (
        _platform(settings, platform, [_table_asset(settings, table, days) for table in tables])
        for platform, tables in offered_tables(settings).items()
    )
    return dg.Definitions.merge(dg.Definitions(resources=platform_resources(settings)), *platforms)


def table_key(names: Names, table: str) -> dg.AssetKey:
    return names.key(TABLES[table].platform, table)


def pull_job_name(names: Names, platform: str) -> str:
    return names.name(f"pull_{platform}")


def first_due_day(settings: Settings, platform: str, today: date) -> date:
    """The last day that was pulled, which was then unfinished; so downtime leaves no gap."""
    reached = pulled_until(settings, platform)
    back = today - timedelta(settings.pipeline.first_pull_days)
    return max(settings.pipeline.first_day, min(reached - timedelta(1), today) if reached else back)


def day_range_tags(first: date, last: date) -> dict[str, str]:
    """The tags that make one run cover many partitions."""
    return {
        "dagster/asset_partition_range_start": str(first),
        "dagster/asset_partition_range_end": str(last),
    }


def _platform(
    settings: Settings, platform: str, assets: list[dg.AssetsDefinition]
) -> dg.Definitions:
    names = Names.of(settings)
    job = dg.define_asset_job(
        pull_job_name(names, platform), assets, description=f"Pull every table from {platform}."
    )

    @dg.schedule(
        name=names.name(f"{platform}_schedule"),
        job=job,
        cron_schedule=settings.pipeline.pull_cron,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Pulls every day since the last pull that worked, in one run.",
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        free_pool(context.instance, settings.home, names.ledger_pool)
        today = context.scheduled_execution_time.date()
        return dg.RunRequest(tags=day_range_tags(first_due_day(settings, platform, today), today))

    return dg.Definitions(assets=assets, jobs=[job], schedules=[schedule])


def _table_asset(
    settings: Settings, table: str, days: dg.DailyPartitionsDefinition
) -> dg.AssetsDefinition:
    names, source = Names.of(settings), TABLES[table]

    @dg.asset(
        key=table_key(names, table),
        description=f"The rows of {source.title}, by the day on which they arrived.",
        group_name=names.name(source.platform),
        kinds={platform_named(source.platform).dagster_kind, "duckdb"},
        partitions_def=days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=names.ledger_pool,
        required_resource_keys={source.platform},
        metadata={"dagster/table_name": f"raw.{table}"},
    )
    def pulled(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        start, end = context.partition_time_window
        with at_work(settings.home, context.run.run_id):
            history = getattr(context.resources, source.platform).history()
            result = pull(settings, history, table, Window(start.date(), end.date()))
        return dg.MaterializeResult(
            metadata={
                "rows read": result.rows,
                "rows new or changed": result.rows_changed,
                "days read": f"{result.window.start} to {result.window.end - timedelta(1)}",
                **({"skipped": result.skipped} if result.skipped else {}),
            }
        )

    return pulled
