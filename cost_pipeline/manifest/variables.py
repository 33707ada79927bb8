"""The vars of `dbt_project.yml`. A value is kept only where it shapes SQL, which is kept anyway."""

import json
import re
from typing import Any

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.jinja import vars_in
from cost_pipeline.manifest.project import Project

_TAKEN = re.compile(r"""(?:\{\{[-+]?|\{%[-+]?\s*set\s+\w+\s*=)\s*var\(\s*["']([^"']+)["']""")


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
    codes = [node.raw_code for node in project.nodes.values() if "var" in node.raw_code]
    codes += [macro.template for macro in project.macros.values() if macro.template]
    read = {name for code in codes for name in vars_in(code)}
    # A string that a model only tests, or hands to a macro, may be a secret.
    taken = {name for code in codes for name in _TAKEN.findall(code)}
    values = {}
    for name, scopes in settings.items():
        value = scopes.get("", scopes.get(project.name))
        hashed = digest(json.dumps(scopes, sort_keys=True, default=str, skipkeys=True))
        is_used = name in (taken if isinstance(value, str | dict) else read)
        text = json.dumps(value, default=str, skipkeys=True)
        is_shown = is_used and len(scopes) == 1 and value is not None and "{{" not in text
        values[name] = f"{hashed}={text}" if is_shown and "{%" not in text else hashed
    return values


def known_values(project: Project) -> dict[str, Any]:
    pairs = ((name, kept.partition("=")[2]) for name, kept in (project.vars or {}).items())
    return {name: json.loads(text) for name, text in pairs if text}
