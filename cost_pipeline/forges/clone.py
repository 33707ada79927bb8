"""Our own bare copy of a followed repository, which answers every question about commits."""

from pathlib import Path

from filelock import FileLock

from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import ServiceError
from cost_pipeline.forges.protocol import Remote

# Fixed, so that the same two parents always give the same trial merge and its compile is reused.
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "cost-pipeline"), ("EMAIL", "<>"), ("DATE", "@0 +0000"))
}
_FETCH_OPTIONS = {
    "credential.helper": "",
    "gc.autoDetach": "false",
    "http.followRedirects": "false",
    # git itself waits for ever on a stalled transfer, and would hold our lock.
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}


def fetch(folder: Path, remote: Remote, refs: dict[str, str]) -> Git:
    """Copy each of the remote's refs to the name beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    git = Git(folder)
    # The token travels in the environment of this one command: not in a URL, a file or `ps`.
    options = dict(_FETCH_OPTIONS)
    if remote.authorization:
        options["http.extraHeader"] = f"Authorization: {remote.authorization}"
    env = {"GIT_CONFIG_COUNT": str(len(options))}
    for index, (key, value) in enumerate(options.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    with FileLock(folder / "fetching"):
        if not (folder / "objects").exists():
            git.run("init", "--quiet", "--bare")
        # Under our lock, any of git's is the leftover of a killed fetch.
        for leftover in (folder / "refs").rglob("*.lock"):
            leftover.unlink()
        try:
            specs = (f"+{theirs}:{ours}" for theirs, ours in refs.items())
            git.run("fetch", "--quiet", "--no-tags", "--", remote.url, *specs, env=env)
        except ServiceError as error:
            raise ServiceError(
                error.cause, "Check `branches`, and that the token may read the repository's code."
            ) from None
    return git


def trial_merge(git: Git, base: str, head: str) -> str | None:
    """The commit that merging would make; None when the two conflict."""
    try:
        tree = git.run("merge-tree", "--write-tree", base, head)
    except ServiceError:
        return None
    parents = ("-p", base, "-p", head)
    return git.run("commit-tree", "--no-gpg-sign", tree, *parents, "-m", "Trial merge", env=_NOBODY)
