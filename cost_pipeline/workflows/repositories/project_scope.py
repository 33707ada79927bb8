"""One dbt project in a git repository: its name, files and policy at any commit."""

import dataclasses
import posixpath
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from cost_pipeline.checkout.compiles import isolated_checkout
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.project import Project
from cost_pipeline.settings import SETTINGS_FILE, Settings
from cost_pipeline.settings.sources import parse_own_yaml, validate
from cost_pipeline.workflows.repositories.compile_facts import at_commit
from cost_pipeline.workflows.repositories.dbt_folders import dbt_folders, yaml_at

# Nothing in these changes what dbt builds.
_INERT = ("**/*.md", "**/.git*", "**/.git*/**", f"**/{SETTINGS_FILE}")
_POLICY_SECTIONS = ("check", "ci")


@dataclass(frozen=True)
class ProjectScope:
    git: Git
    folder: str
    guarded: tuple[str, ...] = ()
    """The folders of the repository's dbt projects that get a check of their own."""

    @classmethod
    def of(cls, project_dir: Path) -> "ProjectScope":
        git = Git.containing(project_dir)
        return cls(git, project_dir.resolve().relative_to(git.root.resolve()).as_posix())

    def name(self, commit: str) -> str | None:
        name = yaml_at(self.git, commit, f"{self.folder}/{PROJECT_FILE}").get("name")
        return None if name is None else str(name)

    def changed_files(self, base: str, head: str) -> list[str]:
        """The differences that can change a build, from the root of the repository."""
        diff, folders = ("diff-tree", "-r", "-z", "--name-only", base, head), self._folders(base)
        listing = self.git.run(*diff, "--", *_pathspecs(folders))
        # A docs block that is removed or renamed stops dbt from parsing the project.
        markdown = (f":(glob){posixpath.normpath(f'{folder}/**/*.md')}" for folder in folders)
        listing += self.git.run(*diff, "-G[{]%", "--", *markdown)
        return listing.split("\0")[:-1]

    def merges(self, commit: str, *, after: str | None = None, limit: int = -1) -> list[str]:
        """The commits that changed the project on the way to `commit`, newest first."""
        return self._line(commit, after, limit, _pathspecs(self._folders(commit)))

    def line(self, commit: str, *, after: str | None = None, limit: int = -1) -> list[str]:
        """`commit` and its first parents, newest first."""
        return self._line(commit, after, limit, [])

    def equivalents(self, commit: str) -> list[str]:
        """`commit`, then the ones before it at which the project's files are the same."""
        last = self.merges(commit, limit=1)
        return [*self.line(commit, after=last[0]), *last] if last else [commit]

    def holds(self, branch: str, commit: str) -> bool:
        with suppress(InputError):
            return self.git.merge_base(branch, commit) == commit
        return False

    def load(self, target: Path, commit: str) -> Project:
        """Read compiled artifacts together with the files of the commit that they came from."""
        with isolated_checkout(self.git, commit) as checkout:
            return at_commit(load_project(target, checkout / self.folder), commit, target)

    def written_settings(self, commit: str) -> dict[str, Any]:
        """The sections of the repository's settings file, under those of the project's own."""
        sections: dict[str, Any] = {}
        for folder in dict.fromkeys((".", self.folder)):
            written = yaml_at(self.git, commit, f"{folder}/{SETTINGS_FILE}", parse_own_yaml)
            if isinstance(check := written.get("check"), dict) and "context_file" in check:
                check["context_file"] = posixpath.normpath(f"{folder}/{check['context_file']}")
            sections |= written
        return sections

    def with_policy(self, settings: Settings, commit: str) -> Settings:
        """Lay the policy that a commit's settings file holds over `settings`."""
        written = self.written_settings(commit)
        sections = {name: written[name] for name in _POLICY_SECTIONS if name in written}
        theirs = validate(Settings, sections, f"{SETTINGS_FILE} on the base branch")
        settings = dataclasses.replace(settings, **{n: getattr(theirs, n) for n in sections})
        return self.with_context_file(settings, commit) if "check" in sections else settings

    def with_context_file(self, settings: Settings, commit: str) -> Settings:
        """Point the policy at a copy of its context file as it is at `commit`."""
        if (named := settings.check.context_file) is None:
            return settings
        if (content := self.git.show(commit, named.as_posix())) is None:
            raise InputError(
                f"The base branch has no {named}.",
                "Commit it, and give `check.context_file` from the folder of the settings file.",
            )
        blob = self.git.run("rev-parse", f"{commit}:{named.as_posix()}")
        copy = settings.home / "context" / blob / named.name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        policy = dataclasses.replace(settings.check, context_file=copy)
        return dataclasses.replace(settings, check=policy)

    def _line(self, commit: str, after: str | None, limit: int, paths: list[str]) -> list[str]:
        bounds = [commit, f"^{after}"] if after else [commit]
        options = ("--first-parent", f"--max-count={limit}")
        return self.git.run("rev-list", *options, *bounds, "--", *paths).split()

    def _folders(self, commit: str) -> list[str]:
        """The project's own folder, and any others from which it takes files."""
        # A file that cannot be read here fails the compile, which says why.
        with suppress(InputError):
            declared = map(PurePosixPath, dbt_folders(self.git, commit, self.folder))
            return [self.folder, *(str(f) for f in declared if not f.is_relative_to(self.folder))]
        return [self.folder]


def _pathspecs(folders: list[str]) -> list[str]:
    return [f":(literal){f}" for f in folders] + [f":(exclude,glob){each}" for each in _INERT]
