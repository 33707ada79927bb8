"""`cost-pipeline savings`."""

from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, Since, Until, show, without_collecting
from cost_pipeline.errors import InputError


@without_collecting()
def command(
    drop: Annotated[
        str | None, typer.Option(metavar="JOB", help="What if: replay the bill without this job.")
    ] = None,
    slow: Annotated[
        str | None, typer.Option(metavar="JOB", help="What if: replay it with fewer of its runs.")
    ] = None,
    keep_every: Annotated[
        int | None,
        typer.Option(
            min=2, max=100_000, metavar="N", help="With --slow, keep one run in N; by default 2."
        ),
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="List every saving of one kind, such as `unread_model`.")
    ] = None,
    since: Since = None,
    until: Until = None,
    top: Annotated[int, typer.Option(min=1, help="In text, show this many savings.")] = 5,
    format: Format = "text",
) -> None:
    """Rank what could be saved, from the ledger's last 35 days, or try a what-if on a job."""
    from cost_pipeline.render.insights.savings import savings_text, what_if_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.insights.savings import find_savings
    from cost_pipeline.workflows.insights.what_if import what_if
    from cost_pipeline.workflows.saved_state import last_saved

    if drop is not None and slow is not None:
        raise InputError("--drop and --slow are two what-ifs.", "Give one of them.")
    if keep_every and slow is None:
        raise InputError("--keep-every needs a job.", "Name it with --slow.")
    settings = last_saved(load_settings())
    job = drop if slow is None else slow
    if job is None:
        report = find_savings(settings, since=since, until=until, kind=kind)
        show(format, report, savings_text(report, len(report.savings) if kind else top))
    else:
        every = None if slow is None else keep_every or 2
        replayed = what_if(settings, job, keep_every=every, since=since, until=until)
        show(format, replayed, what_if_text(replayed))
