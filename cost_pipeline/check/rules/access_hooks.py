"""Hook macros that only say who may read a table. They change no row and no column."""

import re
from collections.abc import Iterable

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.rules.rule import Rule
from cost_pipeline.manifest.macros import called_in_query
from cost_pipeline.manifest.project import Node
from cost_pipeline.manifest.template import PLACEHOLDER

ROW_ACCESS_CHANGED = Rule(
    "row_access_changed",
    "note",
    None,
    "A post-hook's macro changed, and it writes nothing but the table's row access policies.",
)

_COMMENT_OR_STRING = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^'\\]*'|"[^"\\]*\"""", re.DOTALL)
_POLICY = re.compile(
    r"\s*create\s+or\s+replace\s+row\s+access\s+policy\s+\S+\s+on\s+(?P<table>\S+)"
    r"\s+(grant\s+to\s*\([^()]*\)\s*)?filter\s+using\s*(?P<filter>\(.*\))\s*",
    re.DOTALL | re.IGNORECASE,
)


def only_sets_row_access(comparison: Comparison, node: Node, changed: Iterable[str]) -> bool:
    """Whether each hook macro that reaches a `changed` macro writes only row access policies, on
    the node's own table and over columns that it has."""
    # The macro's old text is unknown, and the query may have relied on what ran before it.
    if not node.config.other.keys().isdisjoint(("pre_hook", "sql_header")):
        return False
    in_query = called_in_query(node.raw_code, node.macros)
    return all(
        _are_policies(comparison, node, comparison.statements.recompiler.macro_output(node, uid))
        for uid in node.macros
        if uid not in in_query
        and not comparison.input_diff.of_macro(uid).macros.isdisjoint(changed)
    )


def _are_policies(comparison: Comparison, node: Node, sql: str | None) -> bool:
    plain = _COMMENT_OR_STRING.sub(lambda found: "''" if found[0][0] in "'\"" else " ", sql or "")
    policies = [_POLICY.fullmatch(each) for each in plain.split(";") if each.strip()]
    table = comparison.production_name(node.unique_id)
    return bool(policies) and all(
        policy and policy["table"] == table and _is_valid(comparison, node, policy["filter"])
        for policy in policies
    )


def _is_valid(comparison: Comparison, node: Node, condition: str) -> bool:
    if PLACEHOLDER.search(condition):
        return False
    query = f"select 1 from {comparison.production_name(node.unique_id)} where {condition}"
    shapes = comparison.shapes
    bound = shapes.bind("head", node, query, shapes.of("head", node.unique_id))
    return not (isinstance(bound, str) or bound.faults)
