"""`cost-pipeline report`."""

from pathlib import Path
from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, Since, Until, show
from cost_pipeline.errors import InputError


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
    format: Format = "text",
) -> None:
    """Write the dashboard: one HTML file that works offline, and its JSON."""
    from cost_pipeline.render.insights.report_summary import headline, summary_line
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.insights.report import redraw_report, write_report
    from cost_pipeline.workflows.saved_state import last_saved

    if from_json and (since or until):
        raise InputError(
            "--from-json draws the days that the file has.", "Leave out --since and --until."
        )
    if from_json:
        written = redraw_report(from_json, out)
    else:
        settings = load_settings()
        written = write_report(last_saved(settings), out or settings.home, since=since, until=until)
    result = {
        "html": str(written.html),
        "json": str(written.json),
        "headline": headline(written.report),
    }
    show(format, result, f"{summary_line(written.report)}\nWrote {written.html}")
