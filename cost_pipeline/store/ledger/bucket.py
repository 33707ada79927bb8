"""State kept in a bucket between runs, with one writer at a time.

The highest numbered record says who holds the lease and which snapshot is current. Every change
creates the next number, which the storage refuses if it exists, and then confirms that no other
run's record is higher. So safety rests on no clock: one only decides when a lease may be taken.
"""

import re
import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from cost_pipeline.errors import StoreError
from cost_pipeline.store.database import refuse_newer
from cost_pipeline.store.remote_files import explained, open_folder

_FORMAT_VERSION = 1
_SETTING = "`pipeline.state_url`"
_RECORDS_KEPT = 20
_RENEWALS_PER_LEASE = 4
_OUR_SNAPSHOT = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}\.\w+")


class SentAlert(msgspec.Struct, frozen=True):
    keys: tuple[str, ...]
    destination: str


class _Record(msgspec.Struct, frozen=True):
    format_version: int
    holder: str = ""
    held_until: datetime | None = None
    snapshots: tuple[str, ...] = ()
    """The current snapshot, then the one before it."""
    alerts: tuple[SentAlert, ...] = ()
    """Sent since the current snapshot was made."""

    @property
    def is_held(self) -> bool:
        return self.held_until is not None and self.held_until > datetime.now(UTC)


class Bucket:
    def __init__(self, url: str, lease: timedelta) -> None:
        self._url, self._lease = url, lease
        self._files, self._root = open_folder(url, _SETTING)
        self._holder = uuid.uuid4().hex
        self._number, self._record = 0, _Record(_FORMAT_VERSION)
        self._one_change = threading.RLock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out until the block ends, or for one lease after this process dies."""
        with self._explained():
            self._take()
        ended = threading.Event()
        renewing = threading.Thread(target=self._renew_until, args=(ended,), daemon=True)
        renewing.start()
        try:
            with self._explained():
                self._refuse_careless_storage()
                for number in self._numbers()[:-_RECORDS_KEPT]:
                    self._files.rm_file(self._record_path(number))
            yield
        finally:
            ended.set()
            renewing.join()
            # If this fails, the lease is someone else's or soon runs out.
            with suppress(StoreError), self._explained():
                self._create(self._number + 1, replace(self._record, held_until=None))

    def peek(self) -> str | None:
        """The current snapshot's name, which `fetch` then gets with no lease."""
        with self._explained():
            self._number, self._record = self._newest()
        return next(iter(self._record.snapshots), None)

    def fetch(self, file: Path) -> bool:
        """Download the current snapshot; False if nothing was ever saved."""
        if snapshots := self._record.snapshots:
            with self._explained():
                self._files.get_file(f"{self._root}/snapshots/{snapshots[0]}", str(file))
        return bool(snapshots)

    def save(self, file: Path) -> None:
        """Make `file` the current snapshot, in one step that happens whole or not at all."""
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}{file.suffix}"
        self.publish(file, f"snapshots/{name}")
        with self._explained():
            # Listed before the record proves the lease ours, so no successor's is among them.
            stored = set(filter(_OUR_SNAPSHOT.fullmatch, self._names("snapshots")))
            kept = (name, *self._record.snapshots[:1])
            self._append(snapshots=kept, alerts=())
            for unused in stored.difference(kept):
                self._files.rm_file(f"{self._root}/snapshots/{unused}")

    @property
    def unsaved_alerts(self) -> tuple[SentAlert, ...]:
        return self._record.alerts

    def note_alert(self, keys: Collection[str], destination: str) -> None:
        with self._explained():
            self._append(alerts=(*self._record.alerts, SentAlert(tuple(keys), destination)))

    def confirm(self) -> None:
        """Fail if the lease has run out and another run has taken it."""
        if not self._record.is_held:
            with self._explained():
                self._append()

    def publish(self, file: Path, name: str) -> None:
        self.confirm()
        with self._explained():
            self._files.put_file(str(file), f"{self._root}/{name}")

    def download(self, name: str, file: Path) -> None:
        """Fetch a published file, if there is one."""
        with self._explained():
            if self._files.exists(f"{self._root}/{name}"):
                file.parent.mkdir(parents=True, exist_ok=True)
                self._files.get_file(f"{self._root}/{name}", str(file))

    def _take(self) -> None:
        self._number, self._record = self._newest()
        if not self._number and any(map(_OUR_SNAPSHOT.fullmatch, self._names("snapshots"))):
            raise StoreError(
                f"{self._url} has snapshots, but the records that name the current one are gone.",
                "Download the newest, `cost-pipeline restore` it, move `snapshots/` away and run "
                "again. Keep the bucket's lifecycle rules off this folder.",
            )
        if self._record.is_held:
            raise StoreError(
                f"Another run is using the state in {self._url}.",
                "Wait for it to end. If it was killed, its lease runs out at "
                f"{self._record.held_until:%H:%M:%S} UTC.",
            )
        self._append()

    def _renew_until(self, ended: threading.Event) -> None:
        while not ended.wait(self._lease.total_seconds() / _RENEWALS_PER_LEASE):
            # An outage may pass, and a lost lease fails the run's next write.
            with suppress(StoreError), self._explained():
                self._append()

    def _append(self, **changes: Any) -> None:
        with self._one_change:
            until = datetime.now(UTC) + self._lease
            record = replace(self._record, holder=self._holder, held_until=until, **changes)
            self._create(self._number + 1, record)
            number, newest = self._newest()
            if newest.holder != self._holder:
                raise StoreError(
                    f"Another run has taken the state in {self._url}, so this one has stopped.",
                    "Run again when it has ended.",
                )
            self._number, self._record = number, newest
            if newest != record:  # An earlier write of ours had seemed to fail, and had not.
                self._append(**changes)

    def _create(self, number: int, record: _Record) -> bool:
        """False if the record exists. It can be ours: clients repeat a write with no reply."""
        path = self._record_path(number)
        try:
            with self._files.open(path, "xb") as file:
                file.write(msgspec.json.encode(record))
        except OSError:
            if not self._files.exists(path):
                raise
            return False
        return True

    def _refuse_careless_storage(self) -> None:
        with self._one_change:
            if self._create(self._number, self._record):
                raise StoreError(
                    f"The storage at {self._url} ignores conditional writes, so two runs could "
                    "overwrite each other.",
                    f"Use S3, Cloud Storage or a shared folder for {_SETTING}.",
                )

    def _newest(self) -> tuple[int, _Record]:
        numbers = self._numbers()
        return max(numbers, default=0), self._read(numbers)

    def _read(self, numbers: list[int]) -> _Record:
        if not numbers:
            return _Record(_FORMAT_VERSION)
        path = self._record_path(numbers[-1])
        if not (content := self._files.cat_file(path)):
            # In a folder, a file exists before its content does, and its writer can die between.
            until = self._files.modified(path) + self._lease
            return replace(self._read(numbers[:-1]), holder="", held_until=until)
        try:
            record = msgspec.json.decode(content, type=_Record)
        except msgspec.DecodeError:
            raise StoreError(f"{path} is damaged.", "If no run is going, delete it.") from None
        refuse_newer(self._url, record.format_version, _FORMAT_VERSION)
        return record

    def _numbers(self) -> list[int]:
        stems = (name.removesuffix(".json") for name in self._names("records"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def _names(self, folder: str) -> list[str]:
        return [path.rpartition("/")[2] for path in self._files.find(f"{self._root}/{folder}")]

    def _record_path(self, number: int) -> str:
        return f"{self._root}/records/{number:010}.json"

    def _explained(self) -> AbstractContextManager[None]:
        return explained(self._url, _SETTING)
