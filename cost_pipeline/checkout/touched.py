"""The files that each commit of a branch touched, and the SQL that depends on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

import yaml

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError

_STATUS = {"A": "added", "D": "removed"}
_DEFINITION = r"\{%[-+]?[[:space:]]*macro[[:space:]]+[[:alnum:]_]+"
_DBT_KEY = re.compile(rb"\b(models|sources|seeds|snapshots|tests|vars|package|git|private)\W?:")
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
) -> Iterator[dict[str, tuple[Any, Any]]]:
    """For each commit in turn, its YAML files before and after; None if absent or not dbt's."""
    files = {
        commit: [path for path in paths if path.endswith((".yml", ".yaml")) and path.isprintable()]
        for commit, paths in touched.items()
    }
    names = [f"{c}{side}:{path}" for c in files for path in files[c] for side in ("^", "")]
    documents = map(lru_cache(_parsed), git.blobs(names))
    for paths in files.values():
        yield {path: (next(documents), next(documents)) for path in paths}


def _parsed(content: bytes) -> Any:
    # Every scalar stays text, which is enough to compare, and several times as fast.
    with suppress(yaml.YAMLError, RecursionError):
        return yaml.load(content, yaml.CBaseLoader) if _DBT_KEY.search(content) else None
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
