"""The files that each commit of a branch touched, and the SQL that depends on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

import yaml

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError

_STATUS = {"A": "added", "D": "removed"}
_DEFINITION = r"\{%[-+]?[[:space:]]*macro[[:space:]]+[[:alnum:]_]+"
_CALL = r"""[[:alnum:]_.]+ ?\(( *['"][[:alnum:]_]+['"])?"""


def touched_files(git: Git, ref: str, since: datetime) -> dict[str, dict[str, str]]:
    """By commit, each path against the first parent: `added`, `removed` or `modified`."""
    log = git.run(
        *("log", "--first-parent", "-m", "--no-renames", "--name-status", "--no-show-signature"),
        *("-z", "--format=%H", f"--since={since.isoformat()}", git.resolve(ref), "--"),
    )
    commits: dict[str, dict[str, str]] = {}
    paths: dict[str, str] = {}
    fields = iter(log.split("\0"))
    for field in map(str.strip, fields):
        if len(field) == 1:
            paths[next(fields)] = _STATUS.get(field, "modified")
        elif field:
            paths = commits.setdefault(field, {})
    return commits


def yaml_edits(
    git: Git, touched: Mapping[str, Iterable[str]]
) -> dict[str, dict[str, tuple[Any, Any]]]:
    """By commit and path, each YAML file's content before and after; None if absent or invalid."""
    files = [
        (commit, path)
        for commit, paths in touched.items()
        for path in paths
        if path.endswith((".yml", ".yaml")) and path.isprintable()
    ]
    names = [f"{commit}{side}:{path}" for commit, path in files for side in ("^", "")]
    documents = map(cache(_parsed), git.blobs(names) if names else ())
    edits: dict[str, dict[str, tuple[Any, Any]]] = defaultdict(dict)
    for commit, path in files:
        edits[commit][path] = next(documents), next(documents)
    return edits


def _parsed(content: bytes) -> Any:
    # Every scalar stays text, which is enough to compare, and several times as fast.
    with suppress(yaml.YAMLError, RecursionError):
        return yaml.load(content, yaml.CBaseLoader)
    return None


def dependents(git: Git, ref: str) -> dict[str, set[str]]:
    """The SQL files at `ref` that name each `var:NAME`, `package:NAME` or file of macros."""
    commit = git.resolve(ref)
    homes = defaultdict(set)
    for path, definition in _matches(git, commit, _DEFINITION):
        # `adapter.dispatch` reaches `bigquery__name` through `name`.
        homes[re.sub(r".*\s([a-z]+__)?", "", definition)].add(path)
    found = defaultdict(set)
    for path, call in _matches(git, commit, _CALL):
        called, _, argument = call.partition("(")
        package, _, name = called.strip().rpartition(".")
        named = [*homes.get(name, ()), f"package:{package}"]
        named += ["var:" + argument.strip(" '\"")] * (name == "var")
        for each in named:
            found[each].add(path)
    return found


def _matches(git: Git, commit: str, pattern: str) -> Iterator[tuple[str, str]]:
    options = ("--no-line-number", "--no-column", "--no-color", "-zoIE")
    try:
        found = git.run("grep", *options, "-e", pattern, commit, "--", "*.sql")
    except CostPipelineError:
        # git grep fails when nothing matches.
        return
    for line in found.split("\n"):
        path, _, match = line.removeprefix(f"{commit}:").partition("\0")
        yield path, match
