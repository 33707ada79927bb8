"""Import exported tables and manifests, and update the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.load import load_project
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ingest.exports import find_exports, is_manifest
from cost_pipeline.store.ingest.loading import LoadResult
from cost_pipeline.store.ingest.synthetic import refuse_synthetic
from cost_pipeline.store.ledger.build import update_ledger
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.words import count


@dataclass(frozen=True)
class ImportResult:
    tables: tuple[LoadResult, ...]
    projects: dict[str, int]
    """The nodes of each dbt project whose manifest was read."""
    rebuilt: bool
    passed_over: tuple[str, ...]
    """Files of tables that the ledger does not read."""


def import_files(
    paths: Sequence[Path],
    settings: Settings,
    progress: Callable[[str], None] = lambda _: None,
    *,
    replace_bill: bool = False,
) -> ImportResult:
    """Every file is read before anything is kept, so a bad one leaves the store as it was."""
    files = find_exports(paths, TABLES, ignore=settings.home)
    if not files:
        raise InputError(
            f"There are no exported tables in {', '.join(map(str, paths))}.",
            "docs/reference/export-queries.md has a query that exports each table.",
        )
    for file in files:
        refuse_synthetic(file, settings.home)
    manifests = [file for file in files if is_manifest(file)]
    projects = [load_project(file) for file in manifests]

    progress(f"Loading {count(len(files), 'file')}")
    ledger = Ledger(settings.home, TABLES)
    exports = [file for file in files if file not in manifests]
    unknown: list[Path] = []
    tables = ledger.load_files(
        exports, projects, replace_bill=replace_bill, passed_over=unknown.append
    )
    progress("Updating the ledger")
    rebuilt = update_ledger(settings, TABLES)
    nodes = {project.name: len(project.nodes) for project in projects}
    return ImportResult(tuple(tables), nodes, rebuilt, tuple(map(str, unknown)))
