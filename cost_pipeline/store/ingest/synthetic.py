"""Keeps the demo's invented bills out of a real store."""

from pathlib import Path

from cost_pipeline.errors import InputError

_MARKER = ".synthetic"


def mark_synthetic(folder: Path) -> None:
    """Label everything under `folder` as invented."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text("Everything in this folder is synthetic.\n")


def is_synthetic(path: Path) -> bool:
    resolved = path.resolve()
    return any((folder / _MARKER).is_file() for folder in (resolved, *resolved.parents))


def refuse_synthetic(path: Path, home: Path) -> None:
    if is_synthetic(path) and not is_synthetic(home):
        raise InputError(
            f"{path} holds the demo's synthetic rows, and {home} is a real store.",
            "Import your own exports; `cost-pipeline demo` has a store of its own.",
        )
