"""A check's result for a terminal."""

import re
import shlex
import shutil
import textwrap
from collections.abc import Iterator

from cost_pipeline.check.report import Report
from cost_pipeline.render.check import wording
from cost_pipeline.render.check.cost import cost_headline, cost_notes, cost_table
from cost_pipeline.render.check.entries import Entry, entries
from cost_pipeline.render.formats.markdown import one_line
from cost_pipeline.words import count

_COLORS = {
    "blocked": "1;31",
    "blocking": "1;31",
    "review": "1;33",
    "warning": "1;33",
    "safe": "1;32",
}
_LABELS = {"blocking": "BLOCKING", "warning": "WARNING", "info": "NOTE"}
_ENTRIES_SHOWN, _LINES_SHOWN, _ROWS_SHOWN = 10, 5, 12


def render_text(
    report: Report, *, color: bool = False, verbose: bool = False, lead: str = "", preface: str = ""
) -> str:
    """`lead` opens the headline, and `preface` is text to follow it."""
    return "\n".join(_Layout(color, verbose).lines(report, lead, preface)) + "\n"


class _Layout:
    def __init__(self, color: bool, verbose: bool) -> None:
        self._color, self._verbose = color, verbose
        self._names = None if verbose else 5
        self._width = min(max(shutil.get_terminal_size((100, 0)).columns, 60), 120)

    def lines(self, report: Report, lead: str, preface: str) -> Iterator[str]:
        yield self._paint(wording.headline(report, lead), _COLORS[report.verdict])
        yield from map(_inert, f"\n{preface}\n".split("\n")) if preface else ()
        yield from self._wrap(cost_headline(report.cost))
        grouped = entries(report)
        for entry in grouped[: self._limit(_ENTRIES_SHOWN)]:
            yield from self._entry(entry)
        yield from self._more(len(grouped), _ENTRIES_SHOWN, "cause", before="\n")
        if report.full_refresh_command:
            yield from self._heading("Full refresh to run when this is deployed")
            yield f"  {one_line(report.full_refresh_command)}"
        if unchecked := wording.unchecked_lines(report, self._names):
            yield from self._heading("Not checked")
            for line in unchecked[: self._limit(_ROWS_SHOWN)]:
                yield from self._wrap(line, "  - ")
            yield from self._more(len(unchecked), _ROWS_SHOWN, "reason", before="  ")
        if disabled := wording.disabled_sentence(report, self._names):
            yield from ("", *self._wrap(disabled))
        if causes := wording.to_silence(report):
            yield from self._heading("If this is intended")
            shown = ",".join(causes[: self._limit(_ROWS_SHOWN)])
            yield _inert(f"  --acknowledge {shlex.quote(one_line(shown))}")
            yield from self._more(len(causes), _ROWS_SHOWN, "name", before="  ")
        if report.cost.nodes:
            header, rows = cost_table(report.cost)
            yield from self._heading("Cost")
            yield from self._table([header, *rows], "row") if rows else ()
        for note in cost_notes(report.cost):
            yield from self._wrap(note, "  ")
        if report.changes:
            yield from self._heading("Changes")
            rows = [[name, sends, what] for name, what, sends in wording.change_rows(report)]
            yield from self._table(rows, "change")
        yield ""
        for note in wording.footnotes(report):
            yield from (self._paint(line, "2") for line in self._wrap(note))

    def _entry(self, entry: Entry) -> Iterator[str]:
        label = "ACKNOWLEDGED" if entry.acknowledged else _LABELS[entry.severity]
        style = "2" if entry.acknowledged else _COLORS.get(entry.severity, "1")
        yield f"\n{self._paint(label, style)}  {self._names_shown(one_line(entry.title))}"
        for line in entry.lines[: self._limit(_LINES_SHOWN)]:
            finding, others = line.finding, line.alike
            place = wording.place(finding)
            yield from self._wrap(finding.message + (f" ({place})" if place else ""), "  - ")
            if others:
                yield from self._wrap(f"Likewise {wording.names(others, self._names)}.", "    ")
            if finding.fix:
                yield from self._wrap(f"Fix: {finding.fix}", "    ")
            for other in line.others[: self._limit(_LINES_SHOWN)]:
                yield from self._wrap(wording.own_fix(other), "    - ")
            yield from self._more(len(line.others), _LINES_SHOWN, "such node", before="    ")
        yield from self._more(len(entry.lines), _LINES_SHOWN, "finding", before="  ")
        statements = entry.statements[: self._limit(_ROWS_SHOWN)]
        yield from (_inert(f"      {one_line(statement)}") for statement in statements)
        yield from self._more(len(entry.statements), _ROWS_SHOWN, "statement", before="      ")
        yield from self._wrap(wording.skip_sentence(entry.skipped, entry.later, self._names), "  ")

    def _table(self, rows: list[list[str]], noun: str) -> Iterator[str]:
        shown = [
            [one_line(c).replace("`", "") for c in row] for row in rows[: self._limit(_ROWS_SHOWN)]
        ]
        widths = [min(max(map(len, column)), 48) for column in zip(*shown, strict=True)]
        for row in shown:
            line = _inert("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
            fits = noun != "change" or len(line) <= self._width
            if fits:
                yield line
            else:
                yield _inert("  " + "  ".join(map(str.ljust, row[:-1], widths)).rstrip())
                yield from self._wrap(row[-1], "      ")
        yield from self._more(len(rows), _ROWS_SHOWN, noun, before="  ")

    def _heading(self, text: str) -> Iterator[str]:
        yield f"\n{self._paint(text, '1')}"

    def _more(self, total: int, shown: int, noun: str, before: str) -> Iterator[str]:
        if not self._verbose and total > shown:
            yield f"{before}{count(total - shown, f'more {noun}')}; --verbose shows all."

    def _limit(self, most: int) -> int | None:
        return None if self._verbose else most

    def _wrap(self, text: str, indent: str = "") -> list[str]:
        lines = textwrap.wrap(
            one_line(text),
            self._width,
            initial_indent=indent,
            subsequent_indent=" " * len(indent),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return [self._names_shown(_inert(line)) for line in lines]

    def _names_shown(self, text: str) -> str:
        return (
            re.sub(r"`([^` ]+)`", lambda m: self._paint(m[1], "36"), text) if self._color else text
        )

    def _paint(self, text: str, style: str) -> str:
        return f"\033[{style}m{text}\033[0m" if self._color else text


def _inert(line: str) -> str:
    """GitHub Actions runs a log line that starts with `::` or holds `##[` as a command."""
    return re.sub(r"^(\s*)::", r"\1: :", line).replace("##[", "## [")
