"""The vars of `dbt_project.yml`, as `Project.vars` holds them: `HASH`, or `HASH=JSON`.

The hash shows a change. The value lets a model be rendered again, and `manifest.secrets` removes
it from a baseline unless the compiled SQL shows it anyway.
"""

import json
from typing import Any

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.project import Project


def read_vars(document: dict[str, Any], project: Project) -> dict[str, str]:
    """Each var by name. One that is set per package is a hash of all its settings."""
    given = document.get("vars")
    packages = {node.package for node in project.nodes.values()} | {project.name}
    settings: dict[str, dict[str, Any]] = {}
    for key, value in given.items() if isinstance(given, dict) else ():
        if key in packages and isinstance(value, dict):
            for name, inner in value.items():
                settings.setdefault(str(name), {})[key] = inner
        else:
            settings.setdefault(str(key), {})[""] = value
    if not settings:
        return {}
    codes = [node.raw_code for node in project.nodes.values() if "var(" in node.raw_code]
    jinja = "".join(codes + [macro.template or "" for macro in project.macros.values()])
    values = {}
    for name, scopes in settings.items():
        value = scopes.get("", scopes.get(project.name))
        hashed = digest(json.dumps(scopes, sort_keys=True, default=str, skipkeys=True))
        text = json.dumps(value, default=str, skipkeys=True)
        is_fixed = len(scopes) == 1 and value is not None and "{{" not in text and "{%" not in text
        values[name] = f"{hashed}={text}" if is_fixed and name in jinja else hashed
    return values


def known_values(project: Project) -> dict[str, Any]:
    pairs = ((name, kept.partition("=")[2]) for name, kept in (project.vars or {}).items())
    return {name: json.loads(text) for name, text in pairs if text}
