"""`cost-pipeline why`."""

from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, Month, Since, Until, Week, show, without_collecting


@without_collecting()
def command(
    name: Annotated[
        str | None,
        typer.Argument(help="A model, job, endpoint, other workload or team, by name or id."),
    ] = None,
    since: Since = None,
    until: Until = None,
    week: Week = None,
    month: Month = None,
    days: Annotated[
        int | None,
        typer.Option(min=1, help="Compare periods this long, not the most whole weeks that fit."),
    ] = None,
    format: Format = "text",
) -> None:
    """Explain what moved the bill in the last 35 days, and which workload or merge did it."""
    from cost_pipeline.render.insights.why import why_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.insights.why import days_meant, explain
    from cost_pipeline.workflows.saved_state import last_saved

    settings = last_saved(load_settings())
    since, until = days_meant(settings, since, until, week, month)
    result = explain(settings, name, since=since, until=until, days=days)
    show(format, result, why_text(result))
