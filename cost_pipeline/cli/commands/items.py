from typing import Annotated, Literal

import typer


def command(
    close: Annotated[
        list[str] | None, typer.Option(help="The id of an item that is dealt with. Repeatable.")
    ] = None,
    format: Annotated[Literal["text", "json"], typer.Option(help="The output.")] = "text",
) -> None:
    """List what merges have left at risk, widest reach first."""
    import msgspec

    from cost_pipeline.render.items import items_text
    from cost_pipeline.settings import load_settings
    from cost_pipeline.workflows.merges.upkeep import current_items

    items = current_items(load_settings(), close or ())
    print(msgspec.json.encode({"items": items}).decode() if format == "json" else items_text(items))
