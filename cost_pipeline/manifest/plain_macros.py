"""The text of the macros that carry a var into a model's SQL, where it can hold no secret.

Such a macro has no branch and no string of its own, so all of its text is in that SQL anyway.
"""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from cost_pipeline.manifest.jinja import TAG, words_in
from cost_pipeline.manifest.project import Macro, Node

_VAR_NAME = re.compile(r"""\bvar\(\s*["'][^"']+["']""")
_PLAIN_STATEMENT = re.compile(r"\{%[-+]?\s*(macro|endmacro|set\s+\w+\s*=)")


def with_templates(
    macros: dict[str, Macro], texts: Mapping[str, str], nodes: Mapping[str, Node]
) -> dict[str, Macro]:
    carriers = {uid for uid, macro in macros.items() if macro.vars}
    while more := {u for u, m in macros.items() if not carriers.isdisjoint(m.macros)} - carriers:
        carriers |= more
    callers = [
        (node.raw_code, node.macros)
        for node in nodes.values()
        if node.macros and node.resource_type in ("model", "snapshot")
        if "var(" in node.raw_code or not carriers.isdisjoint(node.macros)
    ]
    seen: dict[str, str | None] = {}
    while callers:
        code, called = callers.pop()
        if unseen := [uid for uid in called if uid in macros and uid not in seen]:
            # A hook's macro is named in a string or inside `config`, and reaches no compiled SQL.
            words = words_in("".join(tag for tag in TAG.findall(code) if "config(" not in tag))
            for uid in (uid for uid in unseen if uid.rpartition(".")[2] in words):
                seen[uid] = template = _template(texts[uid])
                callers += [(template, macros[uid].macros)] if template else []
    return macros | {uid: replace(macros[uid], template=text) for uid, text in seen.items() if text}


def _template(text: str) -> str | None:
    for tag in TAG.findall(text):
        has_string = re.search("[\"']", _VAR_NAME.sub("", tag))
        if tag[1] != "#" and (has_string or (tag[1] == "%" and not _PLAIN_STATEMENT.match(tag))):
            return None
    return TAG.sub(lambda tag: "" if tag[0][1] == "#" else tag[0], text)
