"""A git repository, through the `git` command. Nothing here changes its files or its index."""

import io
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cost_pipeline.errors import InputError, ServiceError

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_SUBMODULE_MODE = "160000"
_UNSHALLOW = (
    "This is a shallow clone: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
)


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    committed_at: datetime
    subject: str
    body: str


@dataclass(frozen=True)
class Git:
    root: Path

    @classmethod
    def containing(cls, path: Path) -> "Git":
        """The repository whose working tree holds `path`."""
        try:
            return cls(Path(cls(path).run("rev-parse", "--show-toplevel")))
        except ServiceError as error:
            raise InputError(
                f"{path} is not in a usable git repository. {error.cause}",
                "Run the command inside your dbt project's repository.",
            ) from None

    def run(self, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """Git's output without its last newline. A failure raises `ServiceError`."""
        done = self._call(arguments, env)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            raise ServiceError(f"`git {arguments[0]}` failed: {complaint}")
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def find(self, ref: str) -> str | None:
        """The commit that `ref` names, if there is one."""
        done = self._call(("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}"))
        return None if done.returncode else done.stdout.decode().strip()

    def resolve(self, ref: str) -> str:
        if commit := self.find(ref):
            return commit
        raise InputError(
            f"The repository has no branch, tag or commit `{ref}`.",
            self._advice("Check the name, or fetch it with `git fetch origin`."),
        )

    def default_branch(self) -> str:
        for ref in _DEFAULT_BRANCHES:
            if self.find(ref):
                return ref
        raise InputError(
            f"The repository has none of {', '.join(_DEFAULT_BRANCHES)}.",
            "Fetch the production branch, or name it with --against.",
        )

    def merge_base(self, one: str, other: str) -> str:
        done = self._call(("merge-base", self.resolve(one), self.resolve(other)))
        if done.returncode:
            raise InputError(
                f"`{one}` and `{other}` have no commit in common here.",
                self._advice("Name a ref that shares history with this branch."),
            )
        return done.stdout.decode().strip()

    def changed_files(self, base: str, head: str | None = None) -> list[str]:
        """Paths that differ. With no `head`, in the working tree, untracked files included."""
        if head is not None:
            commits = (self.resolve(base), self.resolve(head))
            return self._paths("diff-tree", "-r", "--name-only", *commits)
        # `git diff` would rewrite the index to refresh its timestamps; these do not.
        return sorted(
            {
                *self._paths("diff-index", "--name-only", "--cached", self.resolve(base)),
                *self._paths("ls-files", "--modified", "--others", "--exclude-standard"),
            }
        )

    def files(self, commit: str | None = None) -> list[str]:
        """Every path at a commit, or every path of the working tree that git does not ignore."""
        if commit is not None:
            return self._paths("ls-tree", "-r", "--name-only", self.resolve(commit))
        return self._paths("ls-files", "--cached", "--others", "--exclude-standard")

    def show(self, commit: str, path: str) -> bytes | None:
        """A file as it was at a commit; None if it was not there."""
        done = self._call(("cat-file", "blob", f"{self.resolve(commit)}:{path}"))
        return None if done.returncode else done.stdout

    def blobs(self, names: Sequence[str]) -> list[bytes]:
        """Many files at once, each named as `COMMIT:PATH`; empty for one that is not there."""
        wanted = "".join(f"{name}\n" for name in names).encode()
        output = io.BytesIO(self._call(("cat-file", "--batch=%(objectsize)"), stdin=wanted).stdout)
        sizes = (output.readline().strip() for _ in names)
        return [output.read(int(size) + 1)[:-1] if size.isdigit() else b"" for size in sizes]

    def first_parent_log(
        self,
        ref: str,
        *,
        after: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        path: str = ".",
    ) -> list[Commit]:
        """The commits that landed on `ref`, oldest first. A limit keeps the newest.

        With `path`, only those that change something under it.
        """
        arguments = ["log", "--first-parent", "--reverse", "--no-show-signature", "-z"]
        arguments += ["--format=%H%x00%P%x00%cI%x00%s%x00%b", self.resolve(ref)]
        arguments += [f"^{self.resolve(after)}"] if after else []
        arguments += [f"--since={since.isoformat()}"] if since else []
        arguments += [f"--max-count={limit}"] if limit else []
        paths = [] if path == "." else [f":(literal){path}"]
        fields = iter(self.run(*arguments, "--", *paths).split("\0")[:-1])
        return [
            Commit(sha, tuple(parents.split()), datetime.fromisoformat(at), title, body.strip())
            for sha, parents, at, title, body in zip(*[fields] * 5, strict=True)
        ]

    def export(self, commit: str, destination: Path) -> None:
        """Write a commit's files, and those of its fetched submodules, into a folder.

        A throwaway index does the work of `git worktree add` but registers nothing in the
        repository, so even a killed process leaves nothing to prune.
        """
        destination.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            env = {
                "GIT_INDEX_FILE": str(Path(scratch, "index")),
                "GIT_DIR": self.run("rev-parse", "--absolute-git-dir"),
                "GIT_WORK_TREE": str(destination.resolve()),
            }
            isolated = Git(destination)
            isolated.run("read-tree", "--no-sparse-checkout", self.resolve(commit), env=env)
            isolated.run("checkout-index", "--all", "--force", env=env)
        for entry in self._paths("ls-tree", "-r", "-d", commit):
            about, path = entry.split("\t", 1)
            mode, _, pinned = about.split()
            if mode == _SUBMODULE_MODE and (self.root / path / ".git").exists():
                Git(self.root / path).export(pinned, destination / path)

    def _paths(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    def _advice(self, otherwise: str) -> str:
        shallow = self.run("rev-parse", "--is-shallow-repository") == "true"
        return _UNSHALLOW if shallow else otherwise

    def _call(
        self, arguments: tuple[str, ...], env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            return subprocess.run(
                ["git", "-C", str(self.root), *arguments],
                env={**os.environ, **quiet, **(env or {})},
                input=stdin,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise ServiceError("git is not installed.", "Install git and put it on PATH.") from None
