"""Tables and paragraphs for a terminal or a log."""

import textwrap
from collections.abc import Collection, Iterable, Sequence

_WIDTH = 100


def text_table(rows: Sequence[Sequence[str]], *, numbers: Collection[int] = ()) -> str:
    """The first row is the header, and the columns in `numbers` are right-aligned. None is cut."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if position in numbers else cell.ljust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def printable(text: str) -> str:
    """Replace control characters, with which a name could redraw the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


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
