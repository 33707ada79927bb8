"""Compile the merge base and the working tree, at once where the adapter allows it."""

import dataclasses
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cost_pipeline.checkout.compiles import Compiled, compile_commit, compile_working_tree
from cost_pipeline.checkout.dbt import CompileError, DbtOptions
from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.profile import PROFILES, Profile, profiles_file, read_profile
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.workflows.diff.request import DiffRequest, Stage

_MOST_COMPILES = 4
_EMPTY_DUCKDB_BYTES = 3 * 4096


@dataclass(frozen=True)
class Workspace:
    git: Git
    project_dir: Path
    working_dir: Path
    """Where the user runs dbt: the project, unless only the current folder has a profile."""
    against: str
    base_commit: str
    profile: Profile

    @classmethod
    def of(cls, request: DiffRequest) -> "Workspace":
        project_dir = find_project(request.project_dir)
        git = Git.containing(project_dir)
        against = request.against or git.default_branch()
        base_commit = git.merge_base(against, "HEAD")
        dbt = request.dbt
        with_profile = (each for each in (project_dir, Path.cwd()) if (each / PROFILES).exists())
        working_dir = next(with_profile, project_dir)
        profiles_dir = profiles_file(dbt.profiles_dir, working_dir).parent
        profile = read_profile(project_dir, profiles_dir, dbt.target, request.variables)
        return cls(git, project_dir, working_dir, against, base_commit, profile)

    @property
    def subdirectory(self) -> Path:
        return self.project_dir.relative_to(self.git.root)

    def for_both_sides(self, dbt: DbtOptions) -> DbtOptions:
        """Every compile uses the user's profile and database, not ones that a commit may hold."""
        profiles_dir = self.profile.file.parent
        return dataclasses.replace(dbt, profiles_dir=profiles_dir, working_dir=self.working_dir)


class Compiler:
    """Start compiles with `start`, then collect them with `finish`."""

    def __init__(
        self, workspace: Workspace, request: DiffRequest, cache: Path, scratch: Path, stage: Stage
    ) -> None:
        self._workspace = workspace
        self._request = request
        self._cache = cache
        self._scratch = scratch
        self._stage = stage
        self._stop = threading.Event()
        self._started: dict[bool, list[Future[Compiled]]] = {}
        self._database = workspace.profile.database_file(workspace.working_dir)
        options = workspace.profile.output.get("config_options") or {}
        is_read_only = str(options.get("access_mode", "")).lower() == "read_only"
        self._pool = ThreadPoolExecutor(
            1 if self._database and not is_read_only else _MOST_COMPILES
        )
        # The base's compile depends on what is built, and in DuckDB that shows on the file.
        self._was_there = bool(self._database and self._database.exists())
        self._state = (
            str(self._database.stat().st_mtime_ns) if self._database and self._was_there else ""
        )

    def start(self, *, full_refresh: bool) -> None:
        if full_refresh in self._started:
            return
        request = self._request
        options = dataclasses.replace(
            self._workspace.for_both_sides(request.dbt),
            full_refresh=full_refresh,
            vars=request.vars_for_full_refresh if full_refresh else request.dbt.vars,
        )
        self._started[full_refresh] = [
            self._pool.submit(self._compile, options, is_base) for is_base in (True, False)
        ]

    def finish(self, *, full_refresh: bool) -> tuple[Compiled, Compiled]:
        self.start(full_refresh=full_refresh)
        base, head = self._started[full_refresh]
        for done in wait((base, head), return_when=FIRST_EXCEPTION).done:
            done.result()
        return base.result(), head.result()

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)
        if self._database and not self._was_there and _is_empty(self._database):
            self._database.unlink()  # dbt made it by connecting.

    def _compile(self, options: DbtOptions, is_base: bool) -> Compiled:
        at = self._workspace
        side = f"the base ({at.against} at {at.base_commit[:7]})" if is_base else "the working tree"
        try:
            with self._stage(f"Compiling {side}{' for a full refresh' * options.full_refresh}"):
                if is_base:
                    return compile_commit(
                        *(at.git, at.base_commit, at.subdirectory, options, self._cache),
                        state=self._state,
                        stop=self._stop,
                    )
                scratch = self._scratch / ("full" if options.full_refresh else "normal")
                return compile_working_tree(
                    at.git, at.subdirectory, options, scratch, stop=self._stop
                )
        except CompileError as error:
            raise CompileError(f"Cannot compile {side}. {error.cause}", error.fix) from None


@contextmanager
def compiler_for(
    workspace: Workspace, request: DiffRequest, home: Path, stage: Stage
) -> Iterator[Compiler]:
    """On any exit, Ctrl-C included, dbt is stopped and the working tree's artifacts are deleted."""
    with TemporaryDirectory(prefix="cost-pipeline-") as scratch:
        compiler = Compiler(
            workspace, request, compile_cache(workspace, home), Path(scratch), stage
        )
        try:
            yield compiler
        finally:
            compiler.close()


def compile_cache(workspace: Workspace, home: Path) -> Path:
    # A copy of a commit under, say, `models/` would become part of the user's project.
    is_inside = Path.cwd().is_relative_to(workspace.project_dir)
    return (workspace.project_dir / home if is_inside else home) / "compiles"


def _is_empty(database: Path) -> bool:
    is_in_use = database.with_name(f"{database.name}.wal").exists()
    return database.exists() and database.stat().st_size <= _EMPTY_DUCKDB_BYTES and not is_in_use


def find_project(start: Path) -> Path:
    """The dbt project at or above `start`, or else the only one below it."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / PROJECT_FILE).exists():
            return folder
    git = Git.containing(start)
    files = (git.root / path for path in git.files() if Path(path).name == PROJECT_FILE)
    folders = {file.parent for file in files if file.is_relative_to(start)}
    outermost = sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
    if len(outermost) != 1:
        found = ", ".join(str(folder.relative_to(start)) for folder in outermost)
        raise InputError(
            f"{start} holds {f'several dbt projects: {found}' if found else 'no dbt project'}.",
            "Name the project's folder with --project-dir.",
        )
    return outermost[0]
