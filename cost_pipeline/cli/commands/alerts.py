"""`cost-pipeline alerts`."""

from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, show


def command(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what is due, and send nothing.")
    ] = False,
    format: Format = "text",
) -> None:
    """Send the alerts and the weekly digest that are due. None is sent twice."""
    from cost_pipeline.render.insights.alerts import alerts_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.bucket_state import where_the_state_is
    from cost_pipeline.workflows.insights.alerts import send_alerts

    with where_the_state_is(load_settings()) as settings:
        delivery = send_alerts(settings, dry_run=dry_run)
    show(format, delivery, alerts_text(delivery))
