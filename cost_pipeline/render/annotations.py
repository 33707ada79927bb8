"""Findings pinned to files: GitHub's workflow commands and GitLab's code quality report."""

import json
import posixpath
import secrets

from cost_pipeline.check.report import Finding, Report
from cost_pipeline.manifest.digest import digest

_GITHUB_LEVELS = {"blocking": "error", "warning": "warning"}
_GITLAB_LEVELS = {"blocking": "blocker", "warning": "major"}
_GITHUB_KEEPS = 10
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def workflow_command(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{name}={value.translate(_PROPERTY)}" for name, value in properties.items())
    return f"::{level}{' ' * bool(listed)}{listed}::{message.translate(_DATA)}"


def inert_in_actions(text: str) -> str:
    """The runner reads no command, in either of its syntaxes, until it sees the random word."""
    word = secrets.token_hex(16)
    return f"::stop-commands::{word}\n{text}\n::{word}::"


def github_annotations(report: Report, folder: str, *, advisory: bool) -> list[str]:
    lines = []
    for severity, level in _GITHUB_LEVELS.items():
        for finding, path in _pinned(report, folder, severity)[:_GITHUB_KEEPS]:
            message, shown = f"{finding.message} {finding.fix}", "warning" if advisory else level
            lines.append(workflow_command(shown, message, file=path, line="1", title=finding.rule))
    return lines


def gitlab_code_quality(report: Report | None, folder: str) -> str:
    return json.dumps(
        [
            {
                "description": f"{finding.message} {finding.fix}",
                "check_name": finding.rule,
                "fingerprint": digest(repr((finding.rule, finding.node, finding.cause))),
                "severity": level,
                "location": {"path": path, "lines": {"begin": 1}},
            }
            for severity, level in _GITLAB_LEVELS.items()
            for finding, path in (_pinned(report, folder, severity) if report else ())
        ]
    )


def _pinned(report: Report, folder: str, severity: str) -> list[tuple[Finding, str]]:
    """Each finding at its own file, or else at that of its cause."""
    files = {change.node: change.file for change in report.changes}
    return [
        (finding, posixpath.normpath(posixpath.join(folder, file)))
        for finding in report.findings
        if finding.severity == severity and not finding.acknowledged
        if (file := finding.file or files.get(finding.cause))
    ]
