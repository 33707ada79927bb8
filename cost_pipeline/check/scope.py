"""Which entries `--select` and the policy leave in the report."""

from collections.abc import Sequence

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Finding, NotChecked
from cost_pipeline.check.verdict import SEVERITY_ORDER, with_severity
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.selectors import select
from cost_pipeline.settings.policy import Policy

_TESTS = ("test", "unit_test")


class Scope:
    def __init__(self, comparison: Comparison, selectors: Sequence[str], policy: Policy) -> None:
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

    def holds(self, entry: Finding | NotChecked) -> bool:
        skipped = entry.skips if isinstance(entry, Finding) else ()
        stops_selection = entry.node not in self.ignored and any(map(self.selects, skipped))
        return stops_selection or self.covers(entry.node, entry.cause)

    def covers(self, node: str, cause: str | None) -> bool:
        if node in self.ignored:
            return False
        if self.selects(node) or (cause and self.selects(cause)):
            return True
        # A stale file has no cause. It counts if it is shared, or up or down from the selection.
        is_shared = node not in self._nodes and (cause is None or node.startswith("macro."))
        return is_shared or (cause is None and node in self._related)

    def weight(self, finding: Finding) -> int:
        """How much the finding counts towards the verdict; 0 if it is left out."""
        severity = with_severity(finding, self._policy).severity
        return len(SEVERITY_ORDER) - SEVERITY_ORDER.index(severity) if self.holds(finding) else 0

    def _tests_of(self, uids: set[str]) -> set[str]:
        children = self._comparison.graph.descendants(uids, depth=1)
        return {uid for uid in children if self._nodes[uid].resource_type in _TESTS}

    def _consumers_of(self, uids: set[str]) -> set[str]:
        users: dict[str, list[str]] = {}
        for uid, consumer in self._comparison.head.consumers.items():
            for used in (*consumer.needs, *(use.node for use in consumer.uses)):
                users.setdefault(used, []).append(uid)
        return reachable(uids, lambda uid: users.get(uid, ()))
