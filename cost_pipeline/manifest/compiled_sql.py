"""What dbt adds to a model's own SQL when it compiles it, and how to take that out again.

An ephemeral parent becomes a CTE at the front, `with __dbt__cte__parent as (...)`. Under `--empty`
or `--sample`, or in a batch, each ref becomes `(select * from parent where ...)`.
"""

import re
from collections.abc import Mapping, Sequence

from cost_pipeline.manifest import raw
from cost_pipeline.manifest.project import Node

INLINED = "__dbt__cte__"
"""How the name of an ephemeral model's CTE begins."""

_OPENING = "(select * from "
_RELATION = r'((?:"[^"\n]*+"|`[^`\n]*+`|[\w.$-])++)'
_MOMENT = r"'[\d :.-]++\+00:00'"
_ALIAS = r"(?: _dbt_(?:limit|et_filter)_subq_\w++)?"
# The wrappers of `--empty` and of `--sample`, each under a phrase that shows it is there. With both
# flags the first is nested in the second, so it is removed first.
_WRAPPERS = {
    words: re.compile(rf"{re.escape(_OPENING)}{_RELATION} where {condition}\){_ALIAS}")
    for words, condition in {
        "where false limit 0": "false limit 0",
        "+00:00'": rf"([^'\n]{{1,200}}?) >= {_MOMENT} and \2 < {_MOMENT}",
    }.items()
}
_COMMA = re.compile(r"\s*,")
_WITH = re.compile(r"(?is)(\s|--[^\n]*\n|/\*.*?\*/)*+with(\s+recursive)?\b")


def without_row_limits(compiled: str, raw_code: str) -> str:
    """Undo `--empty` and `--sample`: `(select * from t where false limit 0)` becomes `t`."""
    for words, wrapper in _WRAPPERS.items() if _OPENING in compiled else ():
        if words in compiled and words not in raw_code:
            compiled = wrapper.sub(r"\1", compiled)
    return compiled


def find_inlined(
    compiled: str | None, ctes: Sequence[raw.InjectedCte], entries: Mapping[str, raw.Node]
) -> tuple[int, int] | None:
    """The start and end of the ephemeral parents' CTEs in `compiled`. None unless each of those
    parents is compiled too, so that it can be analysed as a node of its own."""
    spans: list[tuple[int, int]] = []
    for cte in ctes:
        origin = entries.get(cte.id)
        if not (compiled and origin and origin.compiled):
            return None
        text = without_row_limits((cte.sql or "").strip(), origin.code)
        start = compiled.find(text, spans[-1][1] if spans else 0)
        names = (f"{INLINED}{origin.name} ", f"{INLINED}{origin.alias} ")
        if start < 0 or not text.startswith(names):
            return None
        spans.append((start, start + len(text)))
    return spans[0][0], spans[-1][1]


def split_inlined(node: Node) -> tuple[str, str]:
    """The node's own compiled SQL, and its ephemeral parents' CTEs."""
    sql = node.compiled_code or ""
    if node.inlined is None:
        return sql, ""
    start, end = node.inlined
    ctes = sql[start:end]
    # dbt adds a comma if the model has CTEs of its own, and the word `with` if it has none.
    if comma := _COMMA.match(sql, end):
        return sql[:start] + sql[comma.end() :], ctes
    return sql[: sql.lower().rfind("with", 0, start)] + sql[end:], ctes


def with_inlined(sql: str, ctes: str) -> str:
    """The reverse of `split_inlined`."""
    opening = _WITH.match(sql)
    if opening is None:
        return f"with {ctes}\n{sql}"
    return f"{opening[0]} {ctes},{sql[opening.end() :]}"
