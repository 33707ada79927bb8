"""Findings pinned to files: GitHub's workflow commands and GitLab's code quality report."""

import json
import posixpath
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.check.report import Finding, Report
from cost_pipeline.manifest.digest import digest

_GITHUB_LEVELS = {"blocking": "error", "warning": "warning"}
_GITLAB_LEVELS = {"blocking": "blocker", "warning": "major"}
_GITHUB_KEEPS = 10
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class Pin:
    finding: Finding
    path: str
    line: int


def workflow_command(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{name}={value.translate(_PROPERTY)}" for name, value in properties.items())
    return f"::{level}{' ' * bool(listed)}{listed}::{message.translate(_DATA)}"


def inert_in_actions(text: str) -> str:
    """The runner reads no command, in either of its syntaxes, until it sees the random word."""
    word = secrets.token_hex(16)
    return f"::stop-commands::{word}\n{text}\n::{word}::"


def pin(report: Report, folder: str, read: Callable[[str], bytes | None]) -> list[Pin]:
    """Each finding at its own file, or else at that of its cause."""
    files, pins = {change.node: change.file for change in report.changes}, []
    for finding in report.findings:
        file = finding.file or files.get(finding.cause)
        if file and finding.severity in _GITHUB_LEVELS and not finding.acknowledged:
            path = posixpath.normpath(posixpath.join(folder, file))
            text = (read(path) or b"").decode(errors="replace")
            pins.append(Pin(finding, path, _line(finding, path, text)))
    return pins


def github_annotations(pins: list[Pin], *, advisory: bool) -> list[str]:
    return [
        workflow_command(
            "warning" if advisory else level,
            f"{pin.finding.message} {pin.finding.fix}",
            file=pin.path,
            line=str(pin.line),
            title=pin.finding.rule,
        )
        for severity, level in _GITHUB_LEVELS.items()
        for pin in [p for p in pins if p.finding.severity == severity][:_GITHUB_KEEPS]
    ]


def gitlab_code_quality(pins: list[Pin]) -> str:
    return json.dumps(
        [
            {
                "description": f"{finding.message} {finding.fix}",
                "check_name": finding.rule,
                "fingerprint": digest(
                    repr((finding.rule, finding.node, finding.cause, finding.columns))
                ),
                "severity": _GITLAB_LEVELS[finding.severity],
                "location": {"path": path, "lines": {"begin": line}},
            }
            for finding, path, line in ((p.finding, p.path, p.line) for p in pins)
        ]
    )


def _line(finding: Finding, path: str, text: str) -> int:
    """Where the file first names one of the finding's columns, or else its cause."""
    start = 0
    if path.endswith((".yml", ".yaml")):
        # One file describes many nodes, so the search begins at this one's entry.
        start = _find(text, 0, short_name(finding.node), short_name(finding.cause))
    position = _find(text, start, *finding.columns, short_name(finding.cause))
    return text.count("\n", 0, position) + 1


def _find(text: str, start: int, *names: str) -> int:
    words = (re.compile(rf"(?im)^(?![ \t]*(--|#)).*?\b{re.escape(name)}\b") for name in names)
    return next((found.start() for word in words if (found := word.search(text, start))), start)
