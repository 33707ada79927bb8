"""Tell the failures that dbt will show from those that it will skip past.

If `a` fails, `dbt build` skips `b` below it, so a fault in `b` shows only once `a` is fixed. Where
one edit causes both, `b`'s becomes a note. Where another edit does, it stays a failure, so that
acknowledging the first edit does not hide it.
"""

import functools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.report import Finding
from cost_pipeline.check.rules.sql_errors import SQL_ERROR_CODES


def with_skips(
    comparison: Comparison, findings: list[Finding], weight: Callable[[Finding], int]
) -> list[Finding]:
    """Record which nodes each failure makes dbt skip, and demote the failures that it hides.

    `weight` is a finding's severity under the policy. A failure is demoted only behind one that
    weighs at least as much, so this never softens the verdict.
    """
    findings = [*findings, *(f for model in findings for f in _in_unit_tests(comparison, model))]
    failures = [finding for finding in findings if finding.effect == "fails"]
    skips = _first_failures(comparison, [failure.node for failure in failures])
    weights: dict[tuple[str, str], int] = {}
    for failure in failures:
        key, counts = (
            (failure.node, failure.cause),
            weight(replace(failure, skips=skips.get(failure.node, ()))),
        )
        weights[key] = max(counts, weights.get(key, 0))

    # The tests of one model all skip the same nodes, so each such group is looked at once.
    groups: dict[int, list[str]] = {}
    for uid in sorted(skips):
        groups.setdefault(id(skips[uid]), []).append(uid)
    # For each failing node that dbt skips, the groups whose failure makes it skip the node.
    later = {failure.node for failure in failures} - skips.keys()
    stoppers: dict[str, list[int]] = {}
    for group, members in groups.items():
        for uid in later.intersection(skips[members[0]]):
            stoppers.setdefault(uid, []).append(group)

    @functools.cache
    def first_with(group: int, cause: str, least: int) -> str | None:
        if comparison.head.nodes[groups[group][0]].resource_type == "test":
            # `dbt run` runs no tests, so there the later failure shows at once.
            return None
        return next((u for u in groups[group] if weights.get((u, cause), -1) >= least), None)

    def placed(finding: Finding) -> Finding:
        if finding.effect != "fails":
            return finding
        if finding.node not in stoppers:
            return replace(finding, skips=skips.get(finding.node, ()))
        above, counts = stoppers[finding.node], weight(finding)
        if shared := [uid for group in above if (uid := first_with(group, finding.cause, counts))]:
            return replace(finding, after=min(shared), effect="note", severity="info")
        return replace(finding, after=min(groups[group][0] for group in above))

    def is_overtaken_by_failure(finding: Finding) -> bool:
        """A node that fails leaves its table as it was."""
        failure = weights.get((finding.node, finding.cause), -1)
        return finding.effect in ("diverges", "drops", "note") and failure >= weight(finding)

    return [placed(finding) for finding in findings if not is_overtaken_by_failure(finding)]


def _in_unit_tests(comparison: Comparison, finding: Finding) -> Iterator[Finding]:
    """A model's unit tests run before it, so a fault in its SQL shows there."""
    tests = comparison.unit_tests(finding.node) if finding.rule in SQL_ERROR_CODES else []
    if not tests:
        return
    full = (comparison.statements.own("head", finding.node).full or "").lower()
    is_in_filter_only = comparison.head.nodes[finding.node].is_incremental and not all(
        name.rpartition(".")[2] in full for name in finding.columns
    )
    for uid in () if is_in_filter_only else tests:
        message = f"{finding.message} Its unit test fails first."
        remedy = "refresh_parent" if finding.remedy == "full_refresh" else finding.remedy
        yield replace(finding, node=uid, message=message, remedy=remedy)


def _first_failures(comparison: Comparison, failing: list[str]) -> dict[str, tuple[str, ...]]:
    """The failing nodes that no other failure stops dbt from reaching, and what each skips.

    `failing` is mostly in build order, so few of the others are ever worked out.
    """
    nodes, skipped = comparison.head.nodes, set[str]()
    by_place: dict[object, tuple[str, ...]] = {}
    found = {}
    for uid in failing:
        if uid in skipped:
            continue
        node = nodes[uid]
        is_test = node.resource_type in ("test", "unit_test")
        place = (node.resource_type, frozenset(node.parents)) if is_test else uid
        if place not in by_place:
            by_place[place] = tuple(sorted(_skipped_by(comparison, uid)))
            skipped.update(by_place[place])
        found[uid] = by_place[place]
    return {uid: skips for uid, skips in found.items() if uid not in skipped}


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
