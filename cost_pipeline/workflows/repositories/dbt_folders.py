"""The folders from which a dbt project takes its files."""

import posixpath
from collections.abc import Callable
from typing import Any

from cost_pipeline.checkout.git import Git
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.settings.sources import parse_yaml

_DEFAULTS = {
    "model-paths": ["models"],
    "macro-paths": ["macros"],
    "seed-paths": ["seeds"],
    "snapshot-paths": ["snapshots"],
    "analysis-paths": ["analyses", "analysis"],
    "test-paths": ["tests"],
    "function-paths": ["functions"],
    "target-path": "target",
    "packages-install-path": "dbt_packages",
}


def yaml_at(
    git: Git, commit: str, path: str, parse: Callable[[bytes, str], dict[str, Any]] = parse_yaml
) -> dict[str, Any]:
    """Empty if the commit has no such file."""
    path = posixpath.normpath(path)
    return parse(git.show(commit, path) or b"", f"{path} at {commit[:12]}")


def dbt_folders(git: Git, commit: str, project: str) -> list[str]:
    """Its own and its local packages', from the root of the repository and inside it."""
    declared, *package_lists = (
        yaml_at(git, commit, posixpath.join(project, name))
        for name in (PROJECT_FILE, "packages.yml", "dependencies.yml")
    )
    named: list[Any] = []
    for key, value in (_DEFAULTS | declared).items():
        if key in _DEFAULTS or str(key).endswith("-paths"):
            named += value if isinstance(value, list) else [value]
    for listed in (each.get("packages") for each in package_lists):
        if isinstance(listed, list):
            named += [
                each["local"] for each in listed if isinstance(each, dict) and "local" in each
            ]
    folders = (posixpath.normpath(posixpath.join(project, str(each))) for each in named)
    return [folder for folder in folders if not folder.startswith(("..", "/"))]
