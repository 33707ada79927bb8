"""`run`: one pass over the graph, with its state in the home or in a bucket."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from cost_pipeline.defs.once import Outcome, open_pass
from cost_pipeline.errors import InputError
from cost_pipeline.settings import SETTINGS_FILE, Settings
from cost_pipeline.store.backup import backup, restore
from cost_pipeline.store.bucket import Bucket
from cost_pipeline.store.layout import ledger_file
from cost_pipeline.store.marts import has_marts
from cost_pipeline.store.state import state_database
from cost_pipeline.workflows.pull import offered_tables
from cost_pipeline.workflows.usage import USAGE_FILE

_PUBLISHED = ("report.html", "report.json", "reports/*.html", USAGE_FILE)


def run_due(
    settings: Settings, since: date | None, on_start: Callable[[str], object]
) -> Iterator[Outcome]:
    if not (offered_tables(settings) or settings.repositories or has_marts(settings.home)):
        raise InputError(
            "There is nothing to run: no platform or repository is configured.",
            f"Run `cost-pipeline init`, or add `bigquery` or `databricks` to {SETTINGS_FILE}.",
        )
    if since and since > datetime.now(UTC).date():
        raise InputError(f"{since} is in the future.", "Give an earlier --since.")
    if since and since < settings.pipeline.first_day:
        settings = replace(settings, pipeline=replace(settings.pipeline, first_day=since))
    if settings.pipeline.state_url:
        return _in_bucket(Bucket(settings.pipeline.state_url), settings, since, on_start)
    return _in_home(settings, since, on_start)


def _in_home(
    settings: Settings, since: date | None, on_start: Callable[[str], object]
) -> Iterator[Outcome]:
    with open_pass(settings, on_start) as graph:
        yield from graph.everything(since)


def _in_bucket(
    bucket: Bucket, settings: Settings, since: date | None, on_start: Callable[[str], object]
) -> Iterator[Outcome]:
    """Work in a scratch home, so that the bucket's state never overwrites a local store."""
    settings.home.mkdir(parents=True, exist_ok=True)
    with (
        bucket.lease(timedelta(minutes=settings.pipeline.state_lease_minutes)),
        tempfile.TemporaryDirectory(prefix="run-", dir=settings.home) as scratch,
    ):
        home, snapshot = Path(scratch, "home"), Path(scratch, "state.tgz")
        on_start("Fetch the state")
        if bucket.fetch(snapshot):
            restore(home, snapshot)
            yield Outcome("Fetch the state")
        elif _has_store(settings.home):
            backup(settings.home, snapshot)
            restore(home, snapshot)
            yield Outcome(f"Start from the store in {settings.home}")
        try:
            yield from _in_home(replace(settings, home=home), since, on_start)
        finally:
            on_start("Save the state")
            if _has_store(home):
                backup(home, snapshot)
                bucket.save(snapshot)
                _publish(bucket, home)
        yield Outcome(f"Save the state and the report to {settings.pipeline.state_url}")


def _publish(bucket: Bucket, home: Path) -> None:
    for pattern in _PUBLISHED:
        for file in home.glob(pattern):
            bucket.publish(file, file.relative_to(home).as_posix())
    if (alerts := home / "alerts.jsonl").exists():
        bucket.publish(alerts, f"alerts/{datetime.now(UTC):%Y%m%dT%H%M%S}.jsonl")


def _has_store(home: Path) -> bool:
    return ledger_file(home).exists() or state_database(home).path.exists()
