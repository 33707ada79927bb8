"""State kept in a bucket between runs, with one writer at a time.

Every change of hands creates the next numbered record, which fails if that number exists. So of two
runs that race only one gets the lease, and a run that outlives its lease cannot save over another.
"""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import fsspec
import msgspec

from cost_pipeline.errors import StoreError
from cost_pipeline.store.remote_files import explained

_FORMAT_VERSION = 1


class _Record(msgspec.Struct, frozen=True):
    format_version: int
    snapshots: tuple[str, ...] = ()
    """The current snapshot, then the one before it."""
    held_until: datetime | None = None


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        with self._explained():
            self._files, self._root = fsspec.url_to_fs(
                url, use_listings_cache=False, skip_instance_cache=True
            )
        self._number = 0
        self._snapshots: tuple[str, ...] = ()
        self._held_until: datetime | None = None

    @contextmanager
    def lease(self, length: timedelta) -> Iterator[None]:
        """Keep other runs out, for at most `length` if this process dies."""
        with self._explained():
            for folder in ("records", "snapshots"):
                self._files.makedirs(f"{self._root}/{folder}", exist_ok=True)
            self._number = self._last_number()
            last = self._read(self._number) if self._number else _Record(_FORMAT_VERSION)
            if last.held_until and last.held_until > datetime.now(UTC):
                raise StoreError(
                    f"Another run is using the state in {self._url}.",
                    "Wait for it to end. If it has died, its lease ends at "
                    f"{last.held_until:%Y-%m-%d %H:%M} UTC.",
                )
            self._snapshots = last.snapshots
            self._held_until = datetime.now(UTC) + length
            self._append(self._snapshots, self._held_until)
        try:
            yield
        finally:
            with self._explained():
                self._append(self._snapshots, None)

    def fetch(self, file: Path) -> bool:
        """Download the current snapshot; False if nothing was ever saved."""
        with self._explained():
            if self._snapshots:
                self._files.get_file(self._snapshot(self._snapshots[0]), str(file))
        return bool(self._snapshots)

    def save(self, file: Path) -> None:
        """Make `file` the current snapshot, in one step that happens whole or not at all."""
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}{file.suffix}"
        with self._explained():
            self._files.put_file(str(file), self._snapshot(name))
            superseded = self._snapshots[1:]
            self._append((name, *self._snapshots[:1]), self._held_until)
            for old in superseded:
                self._files.rm_file(self._snapshot(old))

    def publish(self, file: Path, name: str) -> None:
        """Put a file in the folder, for people and CI to read."""
        with self._explained():
            path = f"{self._root}/{name}"
            self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._files.put_file(str(file), path)

    def _append(self, snapshots: tuple[str, ...], held_until: datetime | None) -> None:
        content = msgspec.json.encode(_Record(_FORMAT_VERSION, snapshots, held_until))
        try:
            with self._files.open(self._record(self._number + 1), "xb") as record:
                record.write(content)
        except FileExistsError:
            raise StoreError(
                f"Another run has taken over the state in {self._url}; this one saved nothing.",
                "Run again. If runs outlast their lease, raise `pipeline.state_lease_minutes`.",
            ) from None
        self._number += 1
        self._snapshots = snapshots

    def _read(self, number: int) -> _Record:
        try:
            record = msgspec.json.decode(self._files.cat_file(self._record(number)), type=_Record)
        except msgspec.DecodeError:
            raise StoreError(
                f"{self._record(number)} is incomplete.",
                "Run again. If it stays so and no run is going, delete that file.",
            ) from None
        if record.format_version > _FORMAT_VERSION:
            raise StoreError(f"A newer release wrote {self._url}.", "Upgrade cost-pipeline.")
        return record

    def _last_number(self) -> int:
        names = (Path(path).stem for path in self._files.find(f"{self._root}/records"))
        return max((int(name) for name in names if name.isdigit()), default=0)

    def _record(self, number: int) -> str:
        return f"{self._root}/records/{number:010}.json"

    def _snapshot(self, name: str) -> str:
        return f"{self._root}/snapshots/{name}"

    def _explained(self) -> AbstractContextManager[None]:
        return explained(self._url, "`pipeline.state_url`")
