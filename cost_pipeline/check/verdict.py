"""Policy: which findings count, how much, and what the verdict and the exit code are."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from cost_pipeline.check.report import Effect, Finding, NotChecked, Report, Verdict
from cost_pipeline.manifest.selectors import path_matches
from cost_pipeline.settings.policy import FailOn, Policy, Severity

_DEFAULT_SEVERITIES: dict[Effect, Severity] = {
    "fails": "blocking",
    "drops": "blocking",
    "removed": "blocking",
    "diverges": "warning",
    "at_risk": "warning",
    "note": "info",
}
_EXIT_CODES: dict[Verdict, int] = {"safe": 0, "blocked": 1, "review": 2}
SEVERITY_ORDER = ("blocking", "warning", "info")


def with_severity(finding: Finding, policy: Policy) -> Finding:
    severity = _DEFAULT_SEVERITIES.get(finding.effect, finding.severity)
    for rule in policy.severity:
        is_named = rule.rule in (None, finding.rule, finding.effect)
        if is_named and (rule.path is None or path_matches(finding.file, rule.path)):
            severity = rule.severity
    return replace(finding, severity=severity)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    def rank(finding: Finding) -> tuple[int, int, str, str]:
        reach = finding.reach + len(finding.skips)
        return SEVERITY_ORDER.index(finding.severity), -reach, finding.cause, finding.node

    return tuple(sorted(dict.fromkeys(findings), key=rank))


def decide(report: Report, acknowledged: Callable[[Finding | NotChecked], bool]) -> Report:
    """Mark more entries as acknowledged, and give the verdict on what is left."""
    findings = tuple(
        replace(f, acknowledged=f.acknowledged or acknowledged(f)) for f in report.findings
    )
    not_checked = tuple(
        replace(n, acknowledged=n.acknowledged or acknowledged(n)) for n in report.not_checked
    )
    severities = {finding.severity for finding in findings if not finding.acknowledged}
    is_unsure = "warning" in severities or not all(entry.acknowledged for entry in not_checked)
    verdict: Verdict = "blocked" if "blocking" in severities else "review" if is_unsure else "safe"
    return replace(report, verdict=verdict, findings=findings, not_checked=not_checked)


def awaiting_acknowledgement(report: Report) -> tuple[NotChecked, ...]:
    """Edited nodes that the check could not look at. A forge's status is not green with any."""
    return tuple(
        entry
        for entry in report.not_checked
        if entry.unexamined and not entry.acknowledged and entry.severity != "info"
    )


def exit_code(report: Report, fail_on: FailOn | None) -> int:
    if fail_on == "never" or (fail_on == "blocked" and report.verdict == "review"):
        return 0
    return _EXIT_CODES[report.verdict]
