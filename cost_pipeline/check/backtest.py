"""Summarize the checks of past merges: which rules kept them from being `safe`, and which of those
rules a team could turn down to `info` to get fewer warnings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cost_pipeline.check.report import Report


@dataclass(frozen=True)
class CheckedMerge:
    commit: str
    merged_at: datetime
    subject: str
    report: Report | None = None
    problem: str | None = None
    """Why there is no report."""

    @property
    def verdict(self) -> str:
        return self.report.verdict if self.report else "error"


@dataclass(frozen=True)
class Noise:
    """How often one rule raised a warning or a block."""

    rule: str
    """A rule's code, or a reason for not checking."""
    merges: int
    """How many merges it kept from being safe."""
    alone: int
    """In how many of those merges it was the only such rule."""


@dataclass(frozen=True)
class Suggestion:
    rules: tuple[str, ...]
    """The rules to turn down to the severity `info`."""
    safe: int
    """How many merges are safe with this suggestion and those before it."""


@dataclass(frozen=True)
class Backtest:
    branch: str
    merges: tuple[CheckedMerge, ...]
    noise: tuple[Noise, ...]
    suggestions: tuple[Suggestion, ...]


def summarize(branch: str, merges: Sequence[CheckedMerge]) -> Backtest:
    reports = [merge.report for merge in merges if merge.report]
    alarms = [_alarms(report) for report in reports]
    counts = Counter(rule for rules in alarms for rule in sorted(rules))
    noise = (Noise(rule, number, alarms.count({rule})) for rule, number in counts.most_common())
    kept = {rule for report in reports for rule in _never_noise(report)}
    return Backtest(branch, tuple(merges), tuple(noise), _suggestions(alarms, kept))


def _alarms(report: Report) -> set[str]:
    findings = (f.rule for f in report.findings if f.severity != "info" and not f.acknowledged)
    unchecked = (
        n.reason for n in report.not_checked if n.severity != "info" and not n.acknowledged
    )
    return {*findings, *unchecked}


def _never_noise(report: Report) -> set[str]:
    """The rules that we never suggest turning down: those that block, and those that say an edited
    node was not examined at all."""
    blocking = {f.rule for f in report.findings if f.severity == "blocking"}
    return blocking | {
        n.reason for n in report.not_checked if n.unexamined or n.severity == "blocking"
    }


def _suggestions(alarms: list[set[str]], kept: set[str]) -> tuple[Suggestion, ...]:
    """A greedy search. Each step looks at the rules that still hold back each merge, and turns down
    the set that makes the most merges safe per rule."""
    quiet: set[str] = set()
    steps = []

    def safe_with(more: Sequence[str] = ()) -> int:
        return sum(rules <= quiet.union(more) for rules in alarms)

    while options := sorted({(*sorted(r - quiet),) for r in alarms if r - quiet and not r & kept}):
        best = max(options, key=lambda rules: (safe_with(rules) - safe_with()) / len(rules))
        quiet.update(best)
        steps.append(Suggestion(best, safe_with()))
    return tuple(steps)
