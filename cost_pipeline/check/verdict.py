"""From findings to a verdict: which of them count, how much, and the exit code."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from cost_pipeline.check.report import Finding, NotChecked, Report, Verdict
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.selectors import path_matches, select
from cost_pipeline.settings.policy import NOT_CHECKED, FailOn, Policy

if TYPE_CHECKING:
    from cost_pipeline.check.next_run.comparison import Comparison

_Entry = TypeVar("_Entry", Finding, NotChecked)
_EXIT_CODES: dict[Verdict, int] = {"safe": 0, "blocked": 1, "review": 2}
SEVERITY_ORDER = ("blocking", "warning", "info")


class Selection:
    """The entries that `--select` and the policy's `ignore` leave in the report."""

    def __init__(self, comparison: "Comparison", selectors: Sequence[str], policy: Policy) -> None:
        self._comparison, self._policy = comparison, policy
        self._nodes = nodes = {**comparison.base.nodes, **comparison.head.nodes}
        consumers = {**comparison.base.consumers, **comparison.head.consumers}
        self.forward_only = select(nodes, policy.forward_only, consumers, strict=False)
        self.ignored = select(nodes, policy.ignore, consumers, strict=False)
        self.ignored |= {
            uid
            for uid in self._tests_of(self.ignored)
            if nodes[uid].attached_node in self.ignored or {*nodes[uid].parents} <= self.ignored
        }
        chosen, graph = select(nodes, selectors, consumers), comparison.graph
        self._related = graph.ancestors(chosen) | graph.descendants(chosen)
        self._selected = None
        if selectors:
            self._selected = chosen | self._tests_of(chosen) | self._consumers_of(chosen)

    def selects(self, uid: str) -> bool:
        return self._selected is None or uid in self._selected

    def keeps(self, entry: Finding | NotChecked) -> bool:
        """A failure is also kept if it makes dbt skip a selected node."""
        skipped = entry.skips if isinstance(entry, Finding) else ()
        if self.covers(entry.node, entry.cause):
            return True
        return entry.node not in self.ignored and any(map(self.selects, skipped))

    def covers(self, node: str, cause: str | None) -> bool:
        if node in self.ignored:
            return False
        if self.selects(node) or (cause and self.selects(cause)):
            return True
        # A macro, or a stale file that is no node's, may affect any node. A node's stale file has
        # no cause, and counts if the node is upstream or downstream of the selection.
        is_shared = node not in self._nodes and (cause is None or node.startswith("macro."))
        return is_shared or (cause is None and node in self._related)

    def weight(self, finding: Finding) -> int:
        """How much the finding counts towards the verdict; 0 if it is left out."""
        severity = with_severity(finding, self._policy).severity
        return len(SEVERITY_ORDER) - SEVERITY_ORDER.index(severity) if self.keeps(finding) else 0

    def _tests_of(self, uids: set[str]) -> set[str]:
        children = self._comparison.graph.descendants(uids, depth=1)
        return {uid for uid in children if self._nodes[uid].resource_type in ("test", "unit_test")}

    def _consumers_of(self, uids: set[str]) -> set[str]:
        users: dict[str, list[str]] = {}
        for uid, consumer in self._comparison.head.consumers.items():
            for used in (*consumer.needs, *(use.node for use in consumer.uses)):
                users.setdefault(used, []).append(uid)
        return reachable(uids, lambda uid: users.get(uid, ()))


def with_severity(entry: _Entry, policy: Policy) -> _Entry:
    """Apply the policy's `severity` list, whose last matching line wins. A line that names no rule
    matches every finding, but no "not checked" entry."""
    names: tuple[str | None, ...] = (
        (None, entry.rule, entry.effect)
        if isinstance(entry, Finding)
        else (NOT_CHECKED, entry.reason)
    )
    for line in reversed(policy.severity):
        if line.rule in names and (line.path is None or path_matches(entry.file, line.path)):
            return replace(entry, severity=line.severity)
    return entry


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
    entries: list[Finding | NotChecked] = [*findings, *not_checked]
    live = {entry.severity for entry in entries if not entry.acknowledged}
    verdict: Verdict = (
        "blocked" if "blocking" in live else "review" if "warning" in live else "safe"
    )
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
