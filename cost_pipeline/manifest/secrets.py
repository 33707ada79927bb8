"""Remove possible secrets from a project before it is stored as a baseline.

A macro's text is dropped, and so is a var's value unless the compiled SQL shows it anyway. Their
hashes stay, which is enough to see a change. A hook's text is replaced by its hash:

    {{ config(post_hook="copy ... secret 'abc'") }}  ->  {{ config(post_hook=hidden_5e1f…) }}
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.hooks import has_hooks, hook_code
from cost_pipeline.manifest.jinja import literals_in
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.variables import known_values

# A smaller number is not treated as a secret: trying each one against its hash would reveal it.
_GUESSABLE_BELOW = 10_000
_NAMING_CALLS = ("ref", "source", "var")
_HIDDEN = "hidden_"
_PLACEHOLDER = re.compile(rf"{_HIDDEN}[0-9a-f]{{16}}")


def without_secrets(project: Project) -> Project:
    nodes, switched_off = (
        {uid: _without_hooks(node) if has_hooks(node) else node for uid, node in each.items()}
        for each in (project.nodes, project.switched_off)
    )
    return _without_values(replace(project, nodes=nodes, switched_off=switched_off))


def with_hooks_of(project: Project, other: Project) -> Project:
    """Restore the hidden hooks of `project` whose text `other` has too. Otherwise an unedited model
    would differ from its baseline just because the baseline hides its hook."""
    restored = {}
    for uid, node in project.nodes.items():
        twin = other.nodes.get(uid) or other.switched_off.get(uid)
        if twin and node.raw_code != twin.raw_code and _HIDDEN in node.raw_code:
            code = twin.raw_code.replace("\r\n", "\n")
            texts = {_placeholder(code[place]): code[place] for place in _hook_places(twin, code)}
            restored[uid] = replace(node, raw_code=_filled(node.raw_code, texts))
    return replace(project, nodes=project.nodes | restored) if restored else project


def _filled(code: str, texts: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: texts.get(found[0], found[0]), code)


def _without_hooks(node: Node) -> Node:
    code = node.raw_code.replace("\r\n", "\n")
    places = _hook_places(node, code)
    for place in reversed(places):
        code = code[: place.start] + _placeholder(code[place]) + code[place.stop :]
    compiled = None if places and _is_hidden_whole(node) else node.compiled_code
    return replace(node, raw_code=code, compiled_code=compiled) if places else node


def _is_hidden_whole(node: Node) -> bool:
    """Whether all of the node's code must be hidden. An `on-run-start` hook is nothing but hook,
    and in a Python model we cannot find where a hook starts and ends."""
    return node.resource_type == "operation" or node.language != "sql"


def _hook_places(node: Node, code: str) -> list[slice]:
    if _PLACEHOLDER.fullmatch(code):
        return []
    if _is_hidden_whole(node):
        is_own = node.resource_type == "operation" or "hook" in code or "sql_header" in code
        return [slice(0, len(code))] if is_own else []
    parts = hook_code(code)
    values = {value for part in parts for value in part.literals if any(_texts(value))}
    # The names of models and vars are no secrets, and the model's query may need them too.
    calls = (call for part in parts for call in part.calls)
    names = (c.arguments[: 1 if c.name == "var" else 2] for c in calls if c.name in _NAMING_CALLS)
    values -= {name for arguments in names for each in arguments for name in each.strings}
    literals = literals_in(code) if values else ()
    return [
        place
        for place, value in literals
        if value in values and code[place].strip() and not _PLACEHOLDER.fullmatch(code[place])
    ]


def _placeholder(text: str) -> str:
    return f"{_HIDDEN}{digest(text)}"


def _without_values(project: Project) -> Project:
    macros = {uid: replace(macro, template=None) for uid, macro in project.macros.items()}
    values = known_values(project)
    nodes = project.nodes.values() if values else ()
    readers = (node for node in nodes if node.macros or "var(" in node.raw_code)
    shown = _folded(" ".join(node.compiled_code or "" for node in readers))
    variables = project.vars and {
        name: kept
        if all(_folded(text) in shown for text in _texts(values.get(name)))
        else kept.partition("=")[0]
        for name, kept in project.vars.items()
    }
    return replace(project, macros=macros, vars=variables)


def _texts(value: Any) -> Iterator[str]:
    """The parts of a value that could be a secret."""
    if isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str) or (value and abs(value) >= _GUESSABLE_BELOW):
        yield str(value)


def _folded(text: str) -> str:
    return " ".join(text.lower().split())
