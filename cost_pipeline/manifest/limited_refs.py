"""Undo the subquery that dbt puts around each ref under `--empty`, `--sample` or in a batch."""

import re

_OPENING = "(select * from "
_RELATION = r'((?:"[^"\n]*+"|`[^`\n]*+`|[\w.$-])++)'
_MOMENT = r"'[\d :.-]++\+00:00'"
_ALIAS = r"(?: _dbt_(?:limit|et_filter)_subq_\w++)?"
# Each with words that dbt writes and people seldom do. Under both flags the first is the inner.
_WRAPPERS = {
    words: re.compile(rf"{re.escape(_OPENING)}{_RELATION} where {condition}\){_ALIAS}")
    for words, condition in {
        "where false limit 0": "false limit 0",
        "+00:00'": rf"([^'\n]{{1,200}}?) >= {_MOMENT} and \2 < {_MOMENT}",
    }.items()
}


def with_whole_refs(compiled: str, raw_code: str) -> str:
    for words, wrapper in _WRAPPERS.items():
        if words in compiled and words not in raw_code:
            compiled = wrapper.sub(r"\1", compiled)
    return compiled
