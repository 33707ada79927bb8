"""Price a change: who pays, how much, and whether policy allows it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from cost_pipeline.check.comparison import Comparison
from cost_pipeline.check.cost.estimator import Estimator
from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.check.cost.limits import Limits
from cost_pipeline.check.cost.patterns import find_patterns
from cost_pipeline.check.cost.report import CostReport
from cost_pipeline.check.cost.totals import cost_report
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.cost.walks import any_node, is_virtual
from cost_pipeline.check.report import Finding, NotChecked
from cost_pipeline.manifest.selectors import path_matches
from cost_pipeline.settings.cost_policy import CostPolicy


@dataclass(frozen=True)
class Pricing:
    report: CostReport
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()


def price_change(
    comparison: Comparison,
    full_refresh_nodes: Collection[str],
    policy: CostPolicy,
    estimator: Estimator | None,
    usage: Usage | None,
    extras: CostExtras | None = None,
    in_scope: Callable[[str, str], bool] = lambda node, cause: True,
) -> Pricing:
    """Only the nodes that are `in_scope` are priced, and count towards the limits."""
    extras = extras or CostExtras()
    paths: dict[str, tuple[str, ...]] = {file.path: (file.path,) for file in extras.sql_files}
    if policy.ignore_paths:
        nodes = (any_node(comparison, uid) for uid in comparison.edits)
        paths |= {node.unique_id: extras.paths_of(node) for node in nodes}
    ignored = {
        key
        for key, spellings in paths.items()
        if any(path_matches(path, rule) for path in spellings for rule in policy.ignore_paths)
    }
    edited = comparison.edits.keys() - ignored
    patterns = tuple(find_patterns(comparison, edited))
    if estimator is None and usage is None and not policy.has_limits:
        return Pricing(CostReport(), patterns)

    # These load sqlglot, which a check with nothing to price does without.
    from cost_pipeline.check.cost.payers import find_payers
    from cost_pipeline.check.cost.pricer import Pricer

    pricer = Pricer(comparison, policy, estimator, usage, extras)
    files = [file for file in extras.sql_files if file.path not in ignored]
    files = [file for file in files if in_scope(file.path, file.path)]
    payers = [p for p in find_payers(comparison, edited) if in_scope(p.uid, p.cause)]
    rows = pricer.rows(payers, set(full_refresh_nodes), files)
    names = {uid: comparison.label(uid) for uid in edited}
    names |= {row.payer.uid: row.name for row in rows}
    limits = Limits(policy, names, {finding.node for finding in patterns})
    views = [node for uid in sorted(edited) if is_virtual(node := any_node(comparison, uid))]
    return Pricing(
        cost_report(rows, views, ignored, estimator, usage),
        (*limits.findings(rows), *patterns),
        tuple(limits.not_checked(rows)),
    )
