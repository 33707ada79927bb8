"""Compile a commit, or the working tree, without writing to the user's project."""

import dataclasses
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from cost_pipeline.checkout import packages
from cost_pipeline.checkout.dbt import (
    DbtOptions,
    compile_project,
    dbt_environment,
    find_dbt,
    install_packages,
)
from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.profile import profiles_file
from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.manifest.digest import digest

_CACHED_COMPILES = 8
_FINISHED = "finished"
_PARSED_FILES = "partial_parse.msgpack"


@dataclass(frozen=True)
class Compiled:
    target_dir: Path
    project_dir: Path
    """The files that were compiled."""
    cached: bool = False


@contextmanager
def isolated_checkout(git: Git, ref: str) -> Iterator[Path]:
    """A temporary folder holding the files of `ref`."""
    with tempfile.TemporaryDirectory(prefix="cost-pipeline-") as folder:
        git.export(git.resolve(ref), Path(folder))
        yield Path(folder)


def compile_commit(
    git: Git,
    ref: str,
    subdirectory: str | Path,
    options: DbtOptions,
    cache_dir: Path,
    *,
    state: str = "",
    like: Compiled | None = None,
    stop: threading.Event | None = None,
) -> Compiled:
    """Compile `ref` in an isolated checkout, or reuse today's compile with the same inputs.

    `state` is anything else that the compile depends on. Only the last few compiles are kept.
    `like` is the compile of a nearby commit, from which dbt need only parse the files that differ.
    """
    commit = git.resolve(ref)
    cache_dir.mkdir(parents=True, exist_ok=True)
    (cache_dir / ".gitignore").write_text("*\n")
    entry = cache_dir.resolve() / _cache_key(git, commit, Path(subdirectory), options, state)
    compiled = Compiled(entry / "target", entry / "tree" / subdirectory)
    with FileLock(entry.with_suffix(".lock")):
        if (entry / _FINISHED).exists():
            entry.touch()
            return dataclasses.replace(compiled, cached=True)
        shutil.rmtree(entry, ignore_errors=True)
        git.export(commit, entry / "tree")
        if not (compiled.project_dir / PROJECT_FILE).exists():
            raise InputError(
                f"Commit {commit[:12]} has no {Path(subdirectory, PROJECT_FILE)}.",
                "Name a ref that holds the dbt project, or correct the project's folder.",
            )
        if packages.are_missing(compiled.project_dir) and not (
            options.working_dir and packages.borrow(compiled.project_dir, git.root / subdirectory)
        ):
            install_packages(compiled.project_dir, compiled.target_dir, options, stop)
        if like:
            compiled.target_dir.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy(like.target_dir / _PARSED_FILES, compiled.target_dir)
        compile_project(compiled.project_dir, compiled.target_dir, options, stop)
        (entry / _FINISHED).touch()
    _evict(cache_dir)
    return compiled


def compile_working_tree(
    git: Git,
    subdirectory: str | Path,
    options: DbtOptions,
    scratch: Path,
    *,
    stop: threading.Event | None = None,
) -> Compiled:
    """Compile the files as they are. If packages must be installed, that is done in a copy."""
    compiled = Compiled(scratch / "target", git.root / subdirectory)
    if packages.are_stale(compiled.project_dir):
        _copy_working_tree(git, scratch / "tree")
        compiled = Compiled(compiled.target_dir, scratch / "tree" / subdirectory)
        if packages.are_missing(compiled.project_dir):
            install_packages(compiled.project_dir, compiled.target_dir, options, stop)
    compile_project(compiled.project_dir, compiled.target_dir, options, stop)
    return compiled


def _copy_working_tree(git: Git, destination: Path) -> None:
    for path in git.files():
        source, copy = git.root / path, destination / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or source.is_file():
            shutil.copy(source, copy, follow_symlinks=False)
        elif (source / ".git").exists():
            _copy_working_tree(Git(source), copy)


def _cache_key(git: Git, commit: str, subdirectory: Path, options: DbtOptions, state: str) -> str:
    executable = Path(find_dbt(options.executable))
    profiles = profiles_file(options.profiles_dir, options.working_dir or git.root / subdirectory)
    mentions = profiles.read_text(errors="replace") if profiles.exists() else ""
    with suppress(ServiceError):  # grep fails when nothing matches
        mentions += git.run("grep", "-hI", "-A1", "env_var", commit, "--", str(subdirectory))
    variables = sorted(
        (name, value)
        for name, value in dbt_environment(options.hidden_variables).items()
        if name.startswith("DBT_") or f"'{name}'" in mentions or f'"{name}"' in mentions
    )
    # Compiled SQL can hold today's date and the warehouse's columns, so it is good for a day.
    today = datetime.now(UTC).date()
    inputs = (commit, subdirectory, options, state, today, mentions, variables)
    dbt = (executable, executable.stat().st_mtime_ns)
    return digest(repr((inputs, dbt)))


def _evict(cache_dir: Path) -> None:
    entries = sorted(filter(Path.is_dir, cache_dir.iterdir()), key=os.path.getmtime)
    for entry in entries[:-_CACHED_COMPILES]:
        with suppress(Timeout), FileLock(entry.with_suffix(".lock"), timeout=0):
            shutil.rmtree(entry, ignore_errors=True)
