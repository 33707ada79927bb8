"""Wrapped, indented sentences for a terminal."""

import textwrap
from collections.abc import Iterable

from cost_pipeline.render.formats.terminal import printable

_WIDTH = 100


def paragraph(text: str, indent: int = 0) -> str:
    margin = " " * indent
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )


def notes(notices: Iterable[str]) -> str:
    return "\n".join(paragraph(f"Note: {notice}") for notice in notices)


def sections(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block)
