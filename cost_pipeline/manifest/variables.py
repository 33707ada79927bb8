"""The vars of `dbt_project.yml`, as `Project.vars` holds them: `HASH`, or `HASH=JSON`.

The hash shows a change. The value lets a model be rendered again, and `manifest.secrets` removes
it from a baseline unless the compiled SQL shows it anyway.
"""

import json
from typing import Any

from msgspec.structs import replace

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.jinja import COMPILE_TRAITS, traits_in
from cost_pipeline.manifest.project import Project


def with_project_vars(project: Project, document: dict[str, Any]) -> Project:
    """A var that is set per package is a hash of all its settings, with no value."""
    given = document.get("vars")
    packages = {node.package for node in project.nodes.values()} | {project.name}
    settings: dict[str, dict[str, Any]] = {}
    for key, value in given.items() if isinstance(given, dict) else ():
        if key in packages and isinstance(value, dict):
            for name, inner in value.items():
                settings.setdefault(str(name), {})[key] = inner
        else:
            settings.setdefault(str(key), {})[""] = value
    values, following = {}, []
    for name, scopes in settings.items():
        value = scopes.get("", scopes.get(project.name))
        hashed = digest(json.dumps(scopes, sort_keys=True, default=str, skipkeys=True))
        text = json.dumps(value, default=str, skipkeys=True)
        is_fixed = len(scopes) == 1 and value is not None and "{{" not in text and "{%" not in text
        values[name] = f"{hashed}={text}" if is_fixed else hashed
        texts = (each for each in scopes.values() if isinstance(each, str))
        following += [name] * any(COMPILE_TRAITS & traits_in(each) for each in texts)
    return replace(project, vars=values, target_vars=tuple(following))


def var_hash(kept: str | None) -> str | None:
    return kept and kept.partition("=")[0]


def known_values(project: Project) -> dict[str, Any]:
    pairs = ((name, kept.partition("=")[2]) for name, kept in (project.vars or {}).items())
    return {name: json.loads(text) for name, text in pairs if text}
