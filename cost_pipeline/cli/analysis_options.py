"""Options and output that `why`, `savings`, `report` and `alerts` share."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Literal, TypeVar

import typer

T = TypeVar("T")

_DAY = ["%Y-%m-%d"]

Since = Annotated[
    datetime | None, typer.Option(formats=_DAY, metavar="DATE", help="The first billing day.")
]
Until = Annotated[
    datetime | None, typer.Option(formats=_DAY, metavar="DATE", help="The last, included.")
]
Format = Annotated[Literal["text", "json"], typer.Option(help="The output.")]


def day_of(moment: datetime | None) -> date | None:
    return moment.date() if moment else None


def show(result: T, format: str, as_text: Callable[[T], str]) -> None:
    from cost_pipeline.render.formats.json import insight_json

    print(insight_json(result, indent=2).decode() if format == "json" else as_text(result))
