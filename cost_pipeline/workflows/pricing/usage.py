"""The usage file: enough of the ledger for a check that has no store."""

from pathlib import Path

import msgspec

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.check.cost.usage import USAGE_FORMAT, Usage
from cost_pipeline.settings import Settings
from cost_pipeline.store.layout import marts_folder
from cost_pipeline.workflows.saved_state import rebuild_outdated_marts
from cost_pipeline.workflows.versioned_json import decode_versioned

USAGE_FILE = "usage.json"


def load_usage(settings: Settings, file: Path | None = None) -> Usage | None:
    """The named file, or else the newer of the ledger and the home's usage file, if any."""
    if file is not None:
        return _read(file)
    published, marts = settings.home / USAGE_FILE, marts_folder(settings.home)
    if not marts.exists():
        return _read(published) if published.exists() else None
    if published.exists() and published.stat().st_mtime > marts.stat().st_mtime:
        return _read(published)
    return build_usage(settings)


def build_usage(settings: Settings) -> Usage | None:
    """The ledger's last four weeks; None while there is no ledger or it is empty."""
    from cost_pipeline.store.queries.marts import has_marts, open_marts
    from cost_pipeline.store.queries.usage import summarise_usage

    if not has_marts(settings.home):
        return None
    rebuild_outdated_marts(settings)
    with open_marts(settings.home) as marts:
        return summarise_usage(marts)


def publish_usage(settings: Settings) -> Usage | None:
    """Write the usage file into the home."""
    if usage := build_usage(settings):
        replace_file(settings.home / USAGE_FILE, encode_usage(usage))
    return usage


def encode_usage(usage: Usage) -> bytes:
    return msgspec.json.encode(usage, order="deterministic")


def decode_usage(content: bytes, origin: str) -> Usage:
    fix = f"Use the {USAGE_FILE} that `cost-pipeline run` writes into its home."
    return decode_versioned(
        content, Usage, ("format", USAGE_FORMAT), origin, what="a usage file", fix=fix
    )


def _read(file: Path) -> Usage:
    from cost_pipeline.settings.sources import read_file

    return decode_usage(read_file(file), str(file))
