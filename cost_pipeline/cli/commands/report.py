"""`cost-pipeline report`."""

from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, Month, Since, Until, Week, show, without_collecting
from cost_pipeline.errors import InputError


@without_collecting()
def command(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The page; its JSON goes beside it. By default in the home."
        ),
    ] = None,
    from_json: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the page again from its JSON, with no ledger."),
    ] = None,
    since: Since = None,
    until: Until = None,
    week: Week = None,
    month: Month = None,
    team: Annotated[
        str | None, typer.Option(metavar="NAME", help="A page with this team's spend alone.")
    ] = None,
    format: Format = "text",
) -> None:
    """Write the dashboard: one HTML file that works offline, and its JSON."""
    from cost_pipeline.render.insights.report_summary import headline, summary_line
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.insights.report import redraw_report, write_report
    from cost_pipeline.workflows.insights.why import days_meant
    from cost_pipeline.workflows.saved_state import last_saved

    if from_json and (since or until or week or month or team):
        raise InputError(
            "--from-json draws what the file has.",
            "Leave out the options that choose days or a team.",
        )
    if from_json:
        written = redraw_report(from_json, out)
    else:
        settings = load_settings()
        saved = last_saved(settings)
        since, until = days_meant(saved, since, until, week, month)
        written = write_report(saved, out or settings.home, since=since, until=until, team=team)
    result = {
        "html": str(written.html),
        "json": str(written.json),
        "headline": headline(written.report),
    }
    show(format, result, f"{summary_line(written.report)}\nWrote {written.html}")
