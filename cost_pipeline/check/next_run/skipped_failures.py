"""Tell the failures that dbt will show from those that it will skip past."""

from collections.abc import Callable

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Finding
from cost_pipeline.check.rules.sql_errors import SQL_ERROR_CODES


def with_skips(
    comparison: Comparison, findings: list[Finding], weight: Callable[[Finding], int]
) -> list[Finding]:
    """`weight` says how much a finding counts, so that a lesser one never stands in for it."""
    findings = [*findings, *(f for model in findings for f in _in_unit_tests(comparison, model))]
    failures = [finding for finding in findings if finding.effect == "fails"]
    skips = {uid: _skipped_by(comparison, uid) for uid in {f.node for f in failures}}
    failing: dict[str, dict[str, int]] = {uid: {} for uid in skips}
    for failure in failures:
        counts = weight(replace(failure, skips=tuple(skips[failure.node])))
        causes = failing[failure.node]
        causes[failure.cause] = max(counts, causes.get(failure.cause, 0))
    stoppers: dict[str, list[str]] = {uid: [] for uid in failing}
    for uid, skipped in skips.items():
        for later in skipped & failing.keys():
            stoppers[later].append(uid)

    def placed(finding: Finding) -> Finding:
        if finding.effect != "fails":
            return finding
        if not stoppers[finding.node]:
            return replace(finding, skips=tuple(sorted(skips[finding.node])))
        first = [uid for uid in stoppers[finding.node] if not stoppers[uid]]
        shared = [uid for uid in first if failing[uid].get(finding.cause, -1) >= weight(finding)]
        # It is skipped, not failed. It still has to block if no first failure has its cause.
        after = min(shared or first or stoppers[finding.node])
        return (
            replace(finding, after=after, effect="note", severity="info")
            if shared
            else replace(finding, after=after)
        )

    def is_moot(finding: Finding) -> bool:
        """A node that fails leaves its table as it was."""
        return finding.effect in ("diverges", "drops", "note") and failing.get(
            finding.node, {}
        ).get(finding.cause, -1) >= weight(finding)

    return [placed(finding) for finding in findings if not is_moot(finding)]


def _in_unit_tests(comparison: Comparison, finding: Finding) -> list[Finding]:
    """A model's unit tests run before it, so a fault in its SQL shows there."""
    if finding.rule not in SQL_ERROR_CODES:
        return []
    nodes = comparison.head.nodes
    tests = comparison.unit_tests(finding.node)
    full = (comparison.statements.own("head", finding.node).full or "").lower() if tests else ""
    is_in_filter_only = nodes[finding.node].is_incremental and not all(
        name.rpartition(".")[2] in full for name in finding.columns
    )
    return [
        replace(finding, node=uid, message=f"{finding.message} Its unit test fails first.")
        for uid in tests
        if not is_in_filter_only
    ]


def _skipped_by(comparison: Comparison, uid: str) -> set[str]:
    graph, nodes = comparison.graph, comparison.head.nodes
    node = nodes[uid]
    if node.resource_type == "unit_test":
        skipped = {*(nodes.keys() & node.parents), *graph.descendants(node.parents)}
    elif node.resource_type == "test" and node.parents:
        # `dbt build` holds a node back for a test only if it descends from all the test's parents.
        below = set.intersection(*(graph.descendants([parent]) for parent in node.parents))
        held = {u for u in below if nodes[u].resource_type != "test"}
        skipped = held | graph.descendants(held)
    else:
        skipped = graph.descendants([uid])
    # A model's unit tests are its children in the manifest, but they run before it.
    models = node.parents if node.resource_type == "unit_test" else (uid,)
    skipped -= {u for model in models for u in comparison.unit_tests(model)}
    return {
        u for u in skipped if not nodes[u].is_ephemeral and nodes[u].resource_type != "analysis"
    }
