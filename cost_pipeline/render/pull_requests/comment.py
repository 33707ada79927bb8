"""The pull request comment and the status line."""

import re

from cost_pipeline.check.report import Report
from cost_pipeline.render.check.markdown import LIMIT, render_markdown
from cost_pipeline.render.check.wording import to_acknowledge
from cost_pipeline.render.formats.markdown import code, sentence
from cost_pipeline.settings.ci import CiSettings
from cost_pipeline.store.state.records import CheckRecord
from cost_pipeline.words import some

_LABEL_CHARACTERS = 50
_MOST_NOTES, _MOST_LABELS = 20, 10
_NOTE_CHARACTERS = 600
_SUPERSEDED = "> **Out of date.** There is a newer commit, whose check has not finished."
_HEADINGS = {"safe": "Safe", "review": "Review", "error": "Could not check", "waiting": "Waiting"}


def marker_start(name: str) -> str:
    return f"<!-- {name} "


def split_comment(body: str) -> tuple[str, str]:
    """What a comment remembers, and what it shows."""
    marker, _, shown = body.partition("\n")
    return marker.strip().removesuffix("-->").strip().rpartition(" ")[2], shown


def label_for(prefix: str, name: str) -> str:
    return (prefix + name)[:_LABEL_CHARACTERS]


def status_line(record: CheckRecord, *, advisory: bool) -> str:
    flags = ["Advisory."] * advisory + ["Out of date."] * record.out_of_date
    flags += ["Could not check."] * (record.outcome == "error")
    # GitHub refuses a status that holds a character beyond 16 bits, such as an emoji.
    return " ".join([*flags, *re.sub("[`\U00010000-\U0010ffff]", "", record.message).split()])


def comment_body(name: str, record: CheckRecord, report: Report | None, ci: CiSettings) -> str:
    marker = f"{marker_start(name)}{record.memory} -->"
    notes = [f"> {sentence(note[:_NOTE_CHARACTERS])}" for note in record.notes[:_MOST_NOTES]]
    footer = _footer(record, report, ci)
    if report is None:
        message = f"> {sentence(record.message[:_NOTE_CHARACTERS])}"
        shown = "\n\n".join([f"### {_HEADINGS[record.outcome]}", message, *notes])
    else:
        shown = render_markdown(report, LIMIT - len(marker) - len(footer) - 3, notes).rstrip()
    return f"{marker}\n{shown}\n\n{footer}"


def superseded(body: str) -> str:
    marker, _, shown = body.partition("\n")
    return body if shown.startswith(_SUPERSEDED) else f"{marker}\n{_SUPERSEDED}\n\n{shown}"


def _footer(record: CheckRecord, report: Report | None, ci: CiSettings) -> str:
    where = "" if record.folder == "." else f" in {code(record.folder)}"
    parts = [f"Commit {code(record.head[:12])}{where}."]
    if ci.advisory:
        parts.append("Advisory: this result fails nothing.")
    elif report and (causes := to_acknowledge(report)):
        labels = some([code(label_for(ci.label_prefix, name)) for name in causes], _MOST_LABELS)
        noun = "label" if len(causes) == 1 else "labels"
        parts.append(f"If this is intended, someone with write access can add the {noun} {labels}.")
    return f"<sub>{' '.join(parts)}</sub>"
