"""`cost-pipeline why`."""

from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, Since, Until, show


def command(
    node: Annotated[str | None, typer.Argument(help="A node's name or unique id.")] = None,
    since: Since = None,
    until: Until = None,
    days: Annotated[
        int | None,
        typer.Option(min=1, help="Compare periods this long, not the most whole weeks that fit."),
    ] = None,
    format: Format = "text",
) -> None:
    """Explain what moved the bill in the ledger's last 35 days, and which merge did it."""
    from cost_pipeline.render.insights.why import why_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.insights.why import explain
    from cost_pipeline.workflows.saved_state import last_saved

    result = explain(last_saved(load_settings()), node, since=since, until=until, days=days)
    show(format, result, why_text(result))
