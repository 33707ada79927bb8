"""Borrows the store from `pipeline.state_url` for one command, and saves it there again."""

import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.backup import backup, has_store, restore
from cost_pipeline.store.ledger.bucket import Bucket
from cost_pipeline.store.state.alert_log import record_sent
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.pricing.usage import USAGE_FILE

_PUBLISHED = ("report.html", "report.json", "reports/*.html", USAGE_FILE)


@dataclass(frozen=True)
class Borrowed:
    settings: Settings
    """With a scratch home, so that the bucket's state never overwrites a local store."""
    bucket: Bucket
    began: datetime

    def note_alert(self, keys: Collection[str], destination: str) -> None:
        """Tell the bucket at once, since a run that is killed saves no snapshot."""
        self.publish_alerts()
        self.bucket.note_alert(keys, destination)

    def publish_alerts(self) -> None:
        if (alerts := self.settings.home / "alerts.jsonl").exists():
            self.bucket.publish(alerts, f"alerts/{self.began:%Y%m%dT%H%M%S%f}.jsonl")


@contextmanager
def borrowed_state(settings: Settings, url: str) -> Iterator[Borrowed]:
    """An empty bucket starts from the home's store. What a failing block committed is saved too."""
    bucket = Bucket(url, timedelta(minutes=settings.pipeline.state_lease_minutes))
    with bucket.held(), _scratch(settings.home, url) as scratch:
        home, snapshot = Path(scratch, "home"), Path(scratch, "state.tgz")
        if not bucket.fetch(snapshot) and has_store(settings.home):
            backup(settings.home, snapshot)
        if snapshot.exists():
            restore(home, snapshot)
            snapshot.unlink()
        now = datetime.now(UTC)
        for alert in bucket.unsaved_alerts:
            record_sent(State(home), alert.keys, alert.destination, now)
        borrowed = Borrowed(replace(settings, home=home), bucket, now)
        try:
            yield borrowed
        finally:
            borrowed.publish_alerts()
            if has_store(home):
                backup(home, snapshot)
                bucket.save(snapshot)
            for file in (file for pattern in _PUBLISHED for file in home.glob(pattern)):
                bucket.publish(file, file.relative_to(home).as_posix())


def _scratch(home: Path, url: str) -> tempfile.TemporaryDirectory[str]:
    """Call it with the lease held: any other copy of this state is then a killed run's."""
    prefix = f"run-{zlib.crc32(url.encode()):08x}-"
    home.mkdir(parents=True, exist_ok=True)
    for left in home.glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=prefix, dir=home)


@contextmanager
def where_the_state_is(settings: Settings) -> Iterator[Settings]:
    """For a command that changes the store. A change to the home would never reach the bucket."""
    if not settings.pipeline.state_url:
        yield settings
        return
    with borrowed_state(settings, settings.pipeline.state_url) as borrowed:
        yield borrowed.settings
