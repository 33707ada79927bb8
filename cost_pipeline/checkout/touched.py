"""The files that each commit of a branch touched."""

from datetime import datetime

from cost_pipeline.checkout.git import Git

_STATUS = {"A": "added", "D": "removed"}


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
