"""The sample company's git repository, whose branches are its pull requests."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from cost_pipeline.checkout.git import Git

FILES = Path(__file__).with_name("company")
_AUTHOR = ("Analytics", "analytics@example.com")
# The user's own hooks and signing keys have no business here.
_ONLY_OUR_CONFIGURATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class Branch:
    name: str
    """Also the folder of `company/branches` that holds the files that it changes."""
    title: str


@dataclass(frozen=True)
class SampleRepository:
    root: Path

    def create(self, profile: str, at: datetime) -> None:
        _copy(FILES / "project", self.root)
        (self.root / "profiles.yml").write_text(profile)
        (self.root / ".gitignore").write_text("target/\nlogs/\n.user.yml\n.cost-pipeline/\n")
        self._git(at, "init", "--quiet", "--initial-branch=main")
        # So that a visitor can commit here without having set git up.
        self._git(at, "config", "user.name", _AUTHOR[0])
        self._git(at, "config", "user.email", _AUTHOR[1])
        self._commit("Start the shop's dbt project", at)

    def open(
        self, branch: Branch, at: datetime, edit: Callable[[Path], object] | None = None
    ) -> None:
        """The branch's files come from `edit`, or else from its folder."""
        self._git(at, "switch", "--quiet", "--create", branch.name, "main")
        (edit or partial(_copy, FILES / "branches" / branch.name))(self.root)
        self._commit(branch.title, at)
        self.switch("main")

    def merge(self, branch: Branch, at: datetime) -> None:
        self._git(at, "merge", "--quiet", "--no-ff", "-m", branch.title, branch.name)
        self._git(at, "branch", "--delete", branch.name)

    def switch(self, branch: str) -> None:
        Git(self.root).run("switch", "--quiet", branch, env=_ONLY_OUR_CONFIGURATION)

    def fingerprint(self) -> str:
        """Changes with any commit, branch, stash or unsaved edit."""
        if not (self.root / ".git").exists():
            return ""
        git = Git(self.root)
        return git.run("for-each-ref") + git.run("status", "--porcelain")

    def _commit(self, message: str, at: datetime) -> None:
        self._git(at, "add", "--all")
        self._git(at, "commit", "--quiet", "-m", message)

    def _git(self, at: datetime, *arguments: str) -> None:
        dates = {f"GIT_{role}_DATE": f"{at:%FT%T%z}" for role in ("AUTHOR", "COMMITTER")}
        Git(self.root).run(*arguments, env=_ONLY_OUR_CONFIGURATION | dates)


def _copy(source: Path, destination: Path) -> None:
    """Copy content alone: an installed package's files can be read-only."""
    for file in filter(Path.is_file, source.rglob("*")):
        copy = destination / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
