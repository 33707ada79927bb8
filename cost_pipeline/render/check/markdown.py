"""A check's result for a pull request: the verdict, what to do, what was not checked, details."""

from collections.abc import Iterator, Sequence

from cost_pipeline.check.report import Report
from cost_pipeline.render.check import wording
from cost_pipeline.render.check.cost import cost_headline, cost_notes, cost_table
from cost_pipeline.render.formats.markdown import cell, code, sentence
from cost_pipeline.words import count

_ICONS = {
    "blocked": "🔴",
    "blocking": "🔴",
    "review": "🟡",
    "warning": "🟡",
    "safe": "🟢",
    "info": "ℹ️",
}
_ENTRIES_OPEN, _NAMES_SHOWN = 5, 8
_MAX_LINE = 2000


def render_markdown(report: Report, limit: int | None = None, notes: Sequence[str] = ()) -> str:
    """Within `limit` characters, by showing less of each list. `notes` are ready Markdown."""
    most = None
    while True:
        text = "\n\n".join(filter(None, _blocks(report, notes, most))) + "\n"
        if limit is None or len(text) <= limit:
            return text
        if most == 0:
            return text[:limit].rpartition("\n\n")[0]
        most = 256 if most is None else most // 2


def _blocks(report: Report, notes: Sequence[str], most: int | None) -> Iterator[str]:
    yield f"### {_ICONS[report.verdict]} {sentence(wording.headline(report))}"
    yield sentence(cost_headline(report.cost))
    yield from notes
    entries = wording.entries(report)
    urgent = [e for e in entries if e.severity != "info" and not e.acknowledged][:_ENTRIES_OPEN]
    yield from (_entry(entry, most) for entry in urgent[: None if most is None else max(most, 1)])
    if report.full_refresh_command and (most is None or len(report.full_refresh) <= 8 * most):
        yield f"**When this is deployed, run** {code(report.full_refresh_command)}"
    if unchecked := wording.unchecked_lines(report, _NAMES_SHOWN):
        yield "**Not checked**"
        yield "\n".join(
            [*(f"- {_text(line)}" for line in unchecked[:most]), _left_out(unchecked, most)]
        )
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


def _entry(entry: wording.Entry, most: int | None) -> str:
    icon, state = ("☑️", " (acknowledged)") if entry.acknowledged else (_ICONS[entry.severity], "")
    lines = [f"{icon} **{_text(entry.title)}**{state}", ""]
    for line in entry.lines[: None if most is None else max(most, 1)]:
        finding, others = line.finding, line.others
        place = wording.place(finding)
        text = finding.message + (f" ({place})" if place else "")
        text += f" Likewise {wording.names(others, _NAMES_SHOWN)}." if others else ""
        lines.append(
            f"- {_text(text)}" + (f"  \n  **Fix:** {_text(finding.fix)}" if finding.fix else "")
        )
    if skips := wording.skip_sentence(entry, _NAMES_SHOWN):
        lines.append(f"- {_text(skips)}")
    return "\n".join([*lines, _left_out(entry.lines, most and max(most, 1))]).rstrip()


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
