"""A model's SQL under other vars, for a Slim CI compile that left the model out.

The model's Jinja is rendered in a sandbox, with a mark for all that only dbt can write. The
result counts only if the old vars give the SQL that dbt compiled, which also fills in the marks.
"""

import re
from collections import Counter
from collections.abc import Callable

from cost_pipeline.manifest.sandbox import MARK, Rendered
from cost_pipeline.manifest.template import Forms, outputs_in


def with_new_vars(compiled: Forms, rendered: Rendered) -> Forms:
    """Each form of `compiled`, if it can be told what the new vars make of it."""
    return Forms(*(_changed(sql, *texts) for sql, texts in zip(compiled, rendered, strict=True)))


def _changed(sql: str | None, before: str | None, after: str | None) -> str | None:
    if not (sql and before and after):
        return None
    # A mark is told from its like by their order, so their number has to stay.
    marks = [Counter(MARK.findall(text)) for text in (before, after)]
    if any(marks[0][mark] != number for mark, number in marks[1].items()):
        return None
    if not marks[0]:
        return after if "".join(before.split()) == "".join(sql.split()) else None
    outputs = outputs_in(_numbered(before, str), sql, lambda _: None, lambda _: True)
    is_whole = len(outputs) == marks[0].total()
    return _numbered(after, outputs.__getitem__) if is_whole else None


def _numbered(text: str, fill: Callable[[str], str]) -> str:
    seen: Counter[str] = Counter()

    def tag(mark: re.Match[str]) -> str:
        seen[mark[1]] += 1
        return fill(f"{{{{ {mark[1]}_{seen[mark[1]]} }}}}")

    return MARK.sub(tag, text)
