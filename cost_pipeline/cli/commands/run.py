"""`cost-pipeline run`."""

import signal
from datetime import date
from typing import Annotated

from cost_pipeline.cli.options import day_option
from cost_pipeline.errors import ServiceError


def command(
    since: Annotated[date | None, day_option("Pull again from this day.")] = None,
) -> None:
    """Do what is due, once, with no daemon: baselines, pulls, ledger, checks, report, alerts."""
    from cost_pipeline.cli.stages import Stages
    from cost_pipeline.defs.run import run_due
    from cost_pipeline.settings import load_settings

    settings = load_settings()
    # Schedulers stop a task with SIGTERM. Unwinding saves the state and frees its lease.
    # Dagster gives SIGTERM the handler of SIGINT, which a shell turns off in a background job.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with Stages() as stages:
        failed = stages.follow(run_due(settings, since, stages.start))
    if failed:
        raise ServiceError(
            f"These stages failed: {'; '.join(outcome.title for outcome in failed)}.",
            "The others' work is saved. Fix the causes above and run again.",
        )
