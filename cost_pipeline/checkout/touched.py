"""The files that each commit of a branch touched, and those that its macros reach."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import CostPipelineError

_STATUS = {"A": "added", "D": "removed"}
_DEFINITION = r"\{%[-+]?[[:space:]]*macro[[:space:]]+[[:alnum:]_]+"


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


def macro_callers(git: Git, ref: str) -> dict[str, set[str]]:
    """For each file that defines macros at `ref`, the SQL files that call one of them by name."""
    commit = git.resolve(ref)
    homes = defaultdict(set)
    for path, definition in _matches(git, commit, _DEFINITION):
        # `adapter.dispatch` reaches `bigquery__name` through `name`.
        homes[re.sub(r".*\s([a-z]+__)?", "", definition)].add(path)
    callers = defaultdict(set)
    for path, call in _matches(git, commit, r"[[:alnum:]_]+ ?\(") if homes else ():
        for home in homes.get(call.rstrip(" ("), ()):
            callers[home].add(path)
    return callers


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
