"""`cost-pipeline dismiss`."""

from typing import Annotated

import typer

from cost_pipeline.errors import InputError


def command(
    saving: Annotated[str, typer.Argument(help="A saving's id, as `savings` shows it.")],
    reason: Annotated[str | None, typer.Option(help="Why it will not be made.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Offer it again.")] = False,
) -> None:
    """Take a saving out of the ranking and the total, with a reason that others will see."""
    from cost_pipeline.render.formats.terminal import printable
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.bucket_state import where_the_state_is
    from cost_pipeline.workflows.insights.savings import dismiss

    reason = (reason or "").strip() or None
    if undo == bool(reason):
        raise InputError(
            "Give either --reason or --undo.", 'For example: --reason "Audit reads it each year".'
        )
    with where_the_state_is(load_settings()) as settings:
        record = dismiss(settings, saving, reason)
    print(printable(f"{'Offered again' if undo else 'Dismissed'}: {record.title}."))
