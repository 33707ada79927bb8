"""Aligned columns for a terminal or a log. No cell is ever cut or wrapped."""

from collections.abc import Collection, Sequence


def text_table(rows: Sequence[Sequence[str]], *, numbers: Collection[int] = ()) -> str:
    """Lay out rows, the first being the header. The columns in `numbers` are right-aligned."""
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
