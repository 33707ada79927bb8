"""A copy of each project's last baseline, with its parsed SQL, that opens without DuckDB.

Most checks are against that one. A copy can be lost at any time: the state file has the baseline.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.secrets import without_secrets

T = TypeVar("T")


class _Trees(msgspec.Struct):
    trees: bytes = b""


@dataclass(frozen=True)
class LastBaselines:
    home: Path

    def at(self, commit: str) -> Iterator[Project]:
        return self._read(f"*/{digest(commit)}", Project)

    def trees(self, project: str) -> bytes:
        return next(self._read(f"{digest(project)}/[!.]*", _Trees), _Trees()).trees

    def keep(self, name: str, commit: str, project: Project) -> None:
        file = self._folder / digest(name) / digest(commit)
        with suppress(OSError):
            replace_file(file, msgspec.msgpack.encode(without_secrets(project)))

    def forget(self, project: str | None = None) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder / digest(project) if project else self._folder)

    @property
    def _folder(self) -> Path:
        return self.home / "last-baselines"

    def _read(self, pattern: str, kind: type[T]) -> Iterator[T]:
        with suppress(OSError, msgspec.DecodeError):
            for file in self._folder.glob(pattern):
                yield msgspec.msgpack.decode(file.read_bytes(), type=kind)
