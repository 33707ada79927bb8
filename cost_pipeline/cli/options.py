"""The options and the output that many commands share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Annotated, Any, Literal

import typer


def day_option(help: str) -> Any:
    return typer.Option(parser=_day, metavar="DATE", help=help)


def _day(text: str) -> date:
    try:
        return datetime.strptime(text, "%Y-%m-%d").date()  # noqa: DTZ007
    except ValueError:
        raise typer.BadParameter(f"`{text}` is not a day written as 2026-01-31.") from None


Since = Annotated[date | None, day_option("The first billing day.")]
Until = Annotated[date | None, day_option("The last, included.")]
Week = Annotated[
    str | None,
    typer.Option(
        "--week",
        metavar="WEEK",
        help="`last`, 2026-W05 or a day of it: compare it with the week before.",
    ),
]
Month = Annotated[
    str | None,
    typer.Option(
        "--month", metavar="MONTH", help="`last` or 2026-01: compare it with the month before."
    ),
]
Format = Annotated[Literal["text", "json"], typer.Option(help="The output.")]


@contextmanager
def without_collecting() -> Iterator[None]:
    """For a command that makes many small objects and ends. Collecting frees next to nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Python collects once more as it exits.
        gc.enable()


def show(format: str, result: object, text: str) -> None:
    from cost_pipeline.render.formats.json import indented_json

    print(indented_json(result) if format == "json" else text)
