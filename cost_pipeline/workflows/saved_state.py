"""The store that a reading command sees: the home's, or a copy of the bucket's last snapshot."""

import os
import shutil
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.store.layout import marts_folder

if TYPE_CHECKING:
    from cost_pipeline.store.ledger.bucket import Bucket

_COPIES = "bucket-copies"


def last_saved(settings: Settings) -> Settings:
    """It takes no lease, and downloads each snapshot once. An empty bucket stands for the home."""
    if found := _current(settings):
        bucket, name = found
        settings = replace(settings, home=settings.home / _COPIES / Path(name).stem)
        if not settings.home.exists():
            _download(bucket, settings.home)
    rebuild_outdated_marts(settings, for_new_teams=True)
    return settings


def rebuild_outdated_marts(settings: Settings, *, for_new_teams: bool = False) -> None:
    """Once after an upgrade. The source rows are all there, so nothing is pulled.

    `for_new_teams` also does it after an edit to the teams or targets. A check never asks for that:
    its policy may come from a branch, and a verdict must not wait for dbt.
    """
    if not marts_folder(settings.home).is_dir() or not os.access(settings.home, os.W_OK):
        return
    from cost_pipeline.store.ledger.naming_inputs import fingerprint
    from cost_pipeline.store.queries.marts import has_marts, is_outdated, read_index

    if not has_marts(settings.home):
        return
    # A command that runs with no settings must not undo those that the ledger was built with.
    unchanged = (read_index(settings.home).named_with, fingerprint(Settings()))
    if is_outdated(settings.home) or (for_new_teams and fingerprint(settings) not in unchanged):
        from cost_pipeline.platforms.registry import TABLES
        from cost_pipeline.store.ledger.build import update_ledger

        update_ledger(settings, TABLES)


def refuse_saved_elsewhere(settings: Settings) -> None:
    """For `restore`, whose store no command would use."""
    if _current(settings):
        raise InputError(
            f"The store is in {settings.pipeline.state_url}, so a restored one would not be used.",
            "Point `pipeline.state_url` at a new folder, which starts from the restored store.",
        )


def _current(settings: Settings) -> "tuple[Bucket, str] | None":
    if not settings.pipeline.state_url:
        return None
    from cost_pipeline.store.ledger.bucket import Bucket

    bucket = Bucket(settings.pipeline.state_url, timedelta(0))
    return (bucket, name) if (name := bucket.peek()) else None


def _download(bucket: "Bucket", copy: Path) -> None:
    import filelock

    from cost_pipeline.store.ledger.backup import restore

    copy.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(copy.parent.with_suffix(".lock")):
        if copy.exists():
            return
        # The last copy stays, for a command that is still reading it.
        for old in sorted(copy.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-1]:
            shutil.rmtree(old)
        with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
            home, snapshot = Path(scratch, "home"), Path(scratch, "state.tgz")
            bucket.fetch(snapshot)
            restore(home, snapshot)
            home.rename(copy)
