"""What a baseline may keep of macros and vars: only what its compiled SQL shows anyway.

A model's Jinja can name a secret that never reaches its SQL, in a hook or a branch not taken.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from cost_pipeline.manifest.jinja import read
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.variables import known_values

# The hash that is kept in any case would give a smaller number away.
_GUESSABLE_BELOW = 10_000


def without_secrets(project: Project) -> Project:
    templates = {uid: macro.template for uid, macro in project.macros.items() if macro.template}
    values = known_values(project)
    if not (templates or values):
        return project
    readers = (node for node in project.nodes.values() if node.macros or "var" in node.raw_code)
    shown = _folded(" ".join(node.compiled_code or "" for node in readers))

    def is_secret(value: Any) -> bool:
        return any(_folded(text) not in shown for text in _texts(value))

    macros = {
        uid: replace(project.macros[uid], template=None)
        for uid, template in templates.items()
        if is_secret(read(template).texts)
    }
    variables = project.vars and {
        name: kept.partition("=")[0] if is_secret(values.get(name)) else kept
        for name, kept in project.vars.items()
    }
    return replace(project, macros=project.macros | macros, vars=variables)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str) or (value and abs(value) >= _GUESSABLE_BELOW):
        yield str(value)


def _folded(text: str) -> str:
    return " ".join(text.lower().split())
