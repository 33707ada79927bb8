"""A check's result for a pull request: the verdict, what to do, what was not checked, details."""

import re
from collections.abc import Iterator, Sequence

from cost_pipeline.check.report import Report
from cost_pipeline.render.check import wording
from cost_pipeline.render.check.cost import cost_headline, cost_notes, cost_table
from cost_pipeline.render.check.entries import Entry, entries
from cost_pipeline.render.formats.markdown import cell, code, sentence
from cost_pipeline.render.formats.terminal import printable
from cost_pipeline.words import count

_ICONS = {
    "blocked": "🔴",
    "blocking": "🔴",
    "review": "🟡",
    "warning": "🟡",
    "safe": "🟢",
    "info": "ℹ️",
}
LIMIT = 65_000
"""GitHub takes 65,536 characters in a comment, and a line is added to one that is out of date."""
_ENTRIES_OPEN, _NAMES_SHOWN = 5, 8
_MAX_LINE = 2000


def render_markdown(
    report: Report,
    limit: int | None = LIMIT,
    notes: Sequence[str] = (),
    *,
    lead: str = "",
    preface: str = "",
) -> str:
    """Within `limit` characters, by showing less of each list.

    `notes` are ready Markdown. `lead` opens the headline, and `preface` is plain text to follow it.
    """
    most, grouped = None, entries(report)
    while True:
        title = f"### {_ICONS[report.verdict]} {sentence(wording.headline(report, lead))}"
        opening = _verbatim(preface.splitlines(), most and 4 * most)
        text = "\n\n".join(filter(None, [title, opening, *_blocks(report, grouped, notes, most)]))
        if limit is None or len(text) < limit:
            return f"{text}\n"
        if most == 0:
            return text[:limit].rpartition("\n\n")[0]
        most = 256 if most is None else most // 2


def _blocks(
    report: Report, entries: list[Entry], notes: Sequence[str], most: int | None
) -> Iterator[str]:
    yield sentence(cost_headline(report.cost))
    yield from notes
    urgent = [entry for entry in entries if entry.is_urgent][:_ENTRIES_OPEN]
    yield from (_entry(entry, most) for entry in urgent[: None if most is None else max(most, 1)])
    if report.full_refresh_command and (most is None or len(report.full_refresh) <= 8 * most):
        yield f"**When this is deployed, run** {code(report.full_refresh_command)}"
    if unchecked := wording.unchecked_lines(report, _NAMES_SHOWN):
        yield "**Not checked**"
        yield "\n".join(
            [*(f"- {_text(line)}" for line in unchecked[:most]), _left_out(unchecked, most)]
        )
    yield _text(wording.disabled_sentence(report, _NAMES_SHOWN))
    if others := [entry for entry in entries if entry not in urgent]:
        body = [*(_entry(entry, most) for entry in others[:most]), _left_out(others, most)]
        yield _folded(count(len(others), "more cause" if urgent else "cause"), body)
    if report.cost.nodes or cost_notes(report.cost):
        header, rows = cost_table(report.cost)
        table = _table(header, rows, most) if rows else ""
        body = [table, *map(_text, cost_notes(report.cost)[:most])]
        yield _folded("Cost by node", body)
    if report.changes:
        rows = [list(row) for row in wording.change_rows(report)]
        table = _table(["Node", "Change", "Next run"], rows, most)
        yield _folded(count(len(rows), "changed node"), [table])
    yield f"<sub>{' '.join(map(_text, wording.footnotes(report)))}</sub>"


def _entry(entry: Entry, most: int | None) -> str:
    icon, state = ("☑️", " (acknowledged)") if entry.acknowledged else (_ICONS[entry.severity], "")
    lines, shown = [f"{icon} **{_text(entry.title)}**{state}", ""], 1 if most == 0 else most
    for line in entry.lines[:shown]:
        finding, place = line.finding, wording.place(line.finding)
        text = finding.message + (f" ({place})" if place else "")
        text += f" Likewise {wording.names(line.alike, _NAMES_SHOWN)}." if line.alike else ""
        fix = f"  \n  **Fix:** {_text(finding.fix)}" if finding.fix else ""
        lines.append(f"- {_text(text)}{fix}")
        listed = min(_NAMES_SHOWN, _NAMES_SHOWN if most is None else most)
        lines += [f"  - {_text(wording.own_fix(other))}" for other in line.others[:listed]]
        if rest := [other.node for other in line.others[listed:]]:
            lines.append(f"  - {_text(f'Likewise {wording.names(rest, _NAMES_SHOWN)}.')}")
    if skips := wording.skip_sentence(entry.skipped, entry.later, _NAMES_SHOWN):
        lines.append(f"- {_text(skips)}")
    lines.append(_left_out(entry.lines, shown))
    return "\n".join([*lines, _verbatim(entry.statements, most, "sql")]).rstrip()


def _verbatim(lines: Sequence[str], most: int | None, language: str = "") -> str:
    """A code block. Its fence is longer than any run of backticks inside, so none can close it."""
    if not lines[:most]:
        return ""
    body = "\n".join(printable(line[:_MAX_LINE]) for line in lines[:most])
    fence = "`" * max([2, *map(len, re.findall("`+", body))]) + "`"
    return f"{fence}{language}\n{body}\n{fence}{_left_out(lines, most)}"


def _table(header: list[str], rows: list[list[str]], most: int | None) -> str:
    lines = [[cell(text[:_MAX_LINE]) for text in row] for row in (header, *rows[:most])]
    lines.insert(1, ["---"] * len(header))
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows[:most] else ""
    return f"{table}\n{_left_out(rows, most)}".rstrip()


def _folded(summary: str, body: list[str]) -> str:
    inside = "\n\n".join(filter(None, body))
    return f"<details><summary>{summary}</summary>\n\n{inside}\n\n</details>"


def _left_out(items: Sequence[object], most: int | None) -> str:
    hidden = len(items[most:]) if most is not None else 0
    return f"\n{hidden:,} more are left out to fit." if hidden else ""


def _text(text: str) -> str:
    return sentence(text[:_MAX_LINE])
