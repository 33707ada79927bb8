from typing import Annotated

import typer

from cost_pipeline.cli.options import Format, show


def command(
    close: Annotated[
        list[str] | None, typer.Option(help="The id of an item that is dealt with. Repeatable.")
    ] = None,
    format: Format = "text",
) -> None:
    """List what merges have left at risk, widest reach first."""
    from cost_pipeline.render.merges.items import items_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.bucket_state import where_the_state_is
    from cost_pipeline.workflows.merges.upkeep import current_items

    with where_the_state_is(load_settings()) as settings:
        items = current_items(settings, close or ())
    show(format, {"items": items}, items_text(items))
