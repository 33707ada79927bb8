"""Macros that only write text out, so that a var's place in them can be found in compiled SQL."""

import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from cost_pipeline.manifest.jinja import TAG, vars_in, words_in
from cost_pipeline.manifest.project import Macro, Node

_CALL = re.compile(r"\{\{[-+]?\s*(?:\w+\.)?(\w+)\s*\(([^()]|\([^()]*\))*\)\s*[-+]?\}\}")
_WRITTEN_VAR = re.compile(r"""\{\{[-+]?\s*var\(\s*["']([^"']+)["']\s*(,[^()]*)?\)\s*[-+]?\}\}""")
_MAX_DEPTH = 8


def with_templates(
    macros: dict[str, Macro], texts: Mapping[str, str], nodes: Mapping[str, Node]
) -> dict[str, Macro]:
    """Keep the text that a var's macro writes into a model's SQL, where it is no secret."""
    wanted = {uid for uid, macro in macros.items() if macro.vars}
    for _ in range(_MAX_DEPTH if wanted else 0):
        wanted |= {uid for uid, macro in macros.items() if not wanted.isdisjoint(macro.macros)}
    plain = {uid: text for uid in wanted if (text := _template(texts[uid]))}
    callers = [(n.raw_code, n.macros) for n in nodes.values() if n.macros] if plain else []
    kept: dict[str, Macro] = {}
    while callers:
        code, called = callers.pop()
        if unseen := [uid for uid in called if uid in plain and uid not in kept]:
            written = {call[1] for tag in TAG.findall(code) if (call := _CALL.fullmatch(tag))}
            for uid in (uid for uid in unseen if _name(uid) in written):
                kept[uid] = replace(macros[uid], template=plain[uid])
                callers.append((plain[uid], macros[uid].macros))
    return macros | kept


def written_out(code: str, macros: Mapping[str, Macro], names: Collection[str]) -> str | None:
    """`code` with each call of `macros` replaced by its text. None if one cannot be.

    No call may take one of the vars in `names` as an argument.
    """
    templates = {_name(uid): macro.template for uid, macro in macros.items()}

    def expand(tag: re.Match[str]) -> str:
        call = _CALL.fullmatch(tag[0])
        template = templates.get(call[1]) if call else None
        if not (call and template):
            return tag[0]
        arguments = "{{" + tag[0][call.end(1) :]
        is_simple = words_in(arguments).isdisjoint(templates)
        return template if is_simple and set(vars_in(arguments)).isdisjoint(names) else tag[0]

    for _ in range(_MAX_DEPTH if len(templates) == len(macros) else 0):
        if words_in(code).isdisjoint(templates):
            return code
        code = TAG.sub(expand, code)
    return None


def _name(uid: str) -> str:
    return uid.rpartition(".")[2]


def _template(text: str) -> str | None:
    """The body, with no more of its Jinja than the vars and the names that it uses."""
    parts = []
    for position, token in enumerate(TAG.split(text)[2:-2]):
        if position % 2 == 0:
            parts.append(token)
        elif written := _WRITTEN_VAR.fullmatch(token):
            parts.append(f"{{{{ var('{written[1]}') }}}}")
        elif token.startswith("{%") or words_in(token) & {"var", "return", "caller"}:
            return None
        elif token.startswith("{{"):
            call = _CALL.fullmatch(token)
            name, rest = (call[1], "{{" + token[call.end(1) :]) if call else ("_", token)
            parts.append(f"{{{{ {name}({', '.join(sorted(words_in(rest)))}) }}}}")
    return "".join(parts)
