"""`cost-pipeline snooze`."""

from typing import Annotated

import typer


def command(
    subject: Annotated[
        str,
        typer.Argument(
            help="A workload, team, budget or platform, or step, spike, budget, stale or digest."
        ),
    ],
    days: Annotated[int, typer.Option(min=0, max=3650, help="For how long; 0 ends a snooze.")] = 7,
) -> None:
    """Hold back alerts about something for a while."""
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.bucket_state import where_the_state_is
    from cost_pipeline.workflows.insights.alerts import snooze

    with where_the_state_is(load_settings()) as settings:
        until = snooze(settings, subject, days)
    print(f"`{subject}` is snoozed through {until}." if days else f"`{subject}` is not snoozed.")
