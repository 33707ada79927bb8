"""Group a report's findings as a reader takes them in: one entry for each edit that does harm."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cost_pipeline.check.edits.cause_names import shared_cause
from cost_pipeline.check.report import Change, Finding, Reason, Report
from cost_pipeline.render.check.wording import column_summary, names
from cost_pipeline.words import count, some

_COMMON_SETTING = 5
"""One setting that changes on more models than this is most likely one line of dbt_project.yml."""
_COLUMNS_IN_TITLE = 3
_DISABLED = Reason("config", "enabled")


@dataclass(frozen=True)
class Line:
    """One finding, and the others of its rule."""

    finding: Finding
    alike: tuple[str, ...]
    """The nodes for which the same fix, or the report's one full refresh, will do."""
    others: tuple[Finding, ...]
    """Those that need a fix of their own."""


@dataclass(frozen=True)
class Entry:
    title: str
    severity: str
    acknowledged: bool
    lines: tuple[Line, ...]
    statements: tuple[str, ...]
    """The `DROP`s of the relations that are left behind."""
    skipped: int
    later: tuple[str, ...]
    """Skipped nodes that have the same fault."""

    @property
    def is_urgent(self) -> bool:
        return self.severity != "info" and not self.acknowledged


def entries(report: Report) -> list[Entry]:
    """Worst first. A macro is one cause, however many models call it."""
    changes = {change.node: change for change in report.changes}
    findings = _without_bystanders(report.findings, changes)
    causes = {f.cause: changes[f.cause] for f in findings if f.cause in changes}
    settings = {uid: c.reasons[0] for uid, c in causes.items() if _is_one_setting(c)}
    reach = Counter(settings.values())
    are_many_unread = len({f.node for f in findings if _is_unread_removal(f)}) > 1
    are_many_tests = len({f.node for f in findings if _is_note_on_a_test(f)}) > 1
    grouped: dict[tuple[str, str, bool], list[Finding]] = {}
    for finding in findings:
        setting = settings.get(finding.cause)
        is_common = setting and reach[setting] > _COMMON_SETTING
        shared = setting if is_common else shared_cause(causes.get(finding.cause))
        kind: str = shared.kind if shared else "node"
        name = shared.name if shared else finding.cause
        if are_many_unread and _is_unread_removal(finding):
            kind, name = "removed", ""
        elif are_many_tests and _is_note_on_a_test(finding):
            kind, name = "tests", ""
        grouped.setdefault((kind, name, finding.acknowledged), []).append(finding)
    found = [
        _entry(_title(kind, name, causes.get(name), group), group)
        for (kind, name, _), group in grouped.items()
    ]
    return sorted(found, key=lambda entry: entry.acknowledged)


def _without_bystanders(findings: Iterable[Finding], changes: dict[str, Change]) -> list[Finding]:
    """A finding is repeated for each edit that may be behind it. Where one of those edits alters
    the very columns that it names, the finding is shown under that edit alone."""

    def key(finding: Finding) -> tuple[object, ...]:
        return finding.rule, finding.node, finding.columns, finding.acknowledged

    def is_direct(finding: Finding) -> bool:
        change = changes.get(finding.cause)
        return bool(change and column_summary(change, finding.columns))

    explained = {key(finding) for finding in findings if is_direct(finding)}
    return [finding for finding in findings if key(finding) not in explained or is_direct(finding)]


def _is_one_setting(change: Change) -> bool:
    return change.kind == "modified" and [r.kind for r in change.reasons] == ["config"]


def _is_unread_removal(finding: Finding) -> bool:
    return finding.remedy == "drop_relation" and finding.severity != "blocking"


def _is_note_on_a_test(finding: Finding) -> bool:
    is_own = finding.node == finding.cause and finding.node.startswith("test.")
    return is_own and finding.severity == "info"


def _is_about_its_table(finding: Finding) -> bool:
    """As a refused change of kind is. The columns that the same edit adds are then no cause."""
    return finding.node == finding.cause and not finding.columns and finding.rule != "logic_drift"


def _title(kind: str, name: str, change: Change | None, findings: list[Finding]) -> str:
    if kind == "removed":
        return f"{count(len({f.node for f in findings}), 'relation')} are no longer built"
    if kind == "tests":
        return f"Notes on {count(len({f.node for f in findings}), 'test')}"
    if kind != "node":
        return f"{kind} `{name}`"
    node = names([name])
    if change is None:
        return node
    if change.kind == "added" and change.columns_removed:
        lost = names(change.columns_removed, _COLUMNS_IN_TITLE)
        return f"{node} takes over an existing relation, and lacks {lost}"
    if change.kind != "modified":
        state = "disabled" if _DISABLED in change.reasons else "removed"
        return f"{node} is {'new' if change.kind == 'added' else state}"
    # A model that loses one column and gains another is headed by the one that does the harm.
    worst = [finding for finding in findings if finding.severity == findings[0].severity]
    first = worst[0]
    if (first.node, first.effect, first.remedy) == (first.cause, "fails", "edit_sql"):
        return f"{node} no longer builds"
    # A mistake in a model's own SQL is not about the columns that it gains or loses.
    worst = [f for f in worst if f.node != f.cause or f.remedy != "edit_sql"]
    harmful = column_summary(change, [column for finding in worst for column in finding.columns])
    if harmful:
        return f"{node} {harmful}"
    if settings := [f"`{reason.name}`" for reason in change.reasons if reason.kind == "config"]:
        if len(settings) == len(change.reasons) or _is_about_its_table(first):
            return f"{node} changes {some(settings, 3)}"
    # A new join changes every column that comes through it, and then none of them is the edit.
    if 0 < len(change.columns_recomputed) <= _COLUMNS_IN_TITLE and change.materialized != "seed":
        if worst and all(finding.effect == "diverges" for finding in worst):
            return f"{node} changes the logic of {names(change.columns_recomputed)}"
    is_about_columns = any(finding.effect in ("fails", "drops") for finding in worst)
    return f"{node} {(is_about_columns and column_summary(change)) or 'changes'}"


def _entry(title: str, findings: list[Finding]) -> Entry:
    of_rule: dict[tuple[str, str, tuple[str, ...]], list[Finding]] = {}
    later = [f for f in findings if f.after and f.effect == "note"]
    for finding in findings:
        if not (finding.after and finding.effect == "note"):
            columns = finding.columns if finding.effect in ("fails", "drops") else ()
            of_rule.setdefault((finding.rule, finding.severity, columns), []).append(finding)
    return Entry(
        title=title,
        severity=findings[0].severity,
        acknowledged=findings[0].acknowledged,
        lines=tuple(line for group in of_rule.values() for line in _lines(group)),
        statements=tuple(dict.fromkeys(f.statement for f in findings if f.statement)),
        skipped=len({uid for finding in findings for uid in finding.skips}),
        later=tuple(dict.fromkeys(finding.node for finding in later)),
    )


def _lines(findings: list[Finding]) -> Iterable[Line]:
    """One line for each remedy: a table that can be refreshed is never hidden behind one that
    has to be migrated by hand."""
    by_remedy: dict[str | None, dict[tuple[str, tuple[str, ...]], Finding]] = {}
    # The edited node leads, as it is the one that the author knows.
    for finding in sorted(findings, key=lambda finding: finding.node != finding.cause):
        by_remedy.setdefault(finding.remedy, {}).setdefault(
            (finding.node, finding.columns), finding
        )
    for remedy, by_node in by_remedy.items():
        first, *rest = by_node.values()
        is_one_command = remedy in ("full_refresh", "drop_relation")
        alike = dict.fromkeys(f.node for f in rest if is_one_command or f.fix == first.fix)
        alike.pop(first.node, None)
        others = (f for f in rest if f.node not in alike and f.fix != first.fix)
        yield Line(first, tuple(alike), tuple(others))
