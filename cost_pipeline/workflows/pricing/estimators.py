"""Gather what a check prices a change with: an estimator, usage history and plain SQL files."""

import posixpath
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from cost_pipeline.check.cost.estimator import Estimator, Rate
from cost_pipeline.check.cost.extras import SqlFile
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.money import format_money
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.layout import marts_folder
from cost_pipeline.warehouses.bigquery.estimator import BigQueryEstimator
from cost_pipeline.warehouses.extras import needs_extra
from cost_pipeline.workflows.usage import USAGE_FILE, build_usage, read_usage

if TYPE_CHECKING:
    from cost_pipeline.warehouses.bigquery.client import BigQuery

_DBT_FOLDERS = {
    "model-paths": ["models"],
    "macro-paths": ["macros"],
    "seed-paths": ["seeds"],
    "snapshot-paths": ["snapshots"],
    "analysis-paths": ["analyses", "analysis"],
    "test-paths": ["tests"],
    "function-paths": ["functions"],
    "target-path": "target",
    "packages-install-path": "dbt_packages",
}


def load_usage(settings: Settings, file: Path | None = None) -> Usage | None:
    """The named file, or else the newer of the ledger and the home's usage file, if any."""
    if file is not None:
        return read_usage(file)
    published, marts = settings.home / USAGE_FILE, marts_folder(settings.home)
    if not marts.exists():
        return read_usage(published) if published.exists() else None
    if published.exists() and published.stat().st_mtime > marts.stat().st_mtime:
        return read_usage(published)
    return build_usage(settings)


def build_estimator(settings: Settings, adapter: str, enabled: bool = True) -> Estimator | None:
    """Dry runs, if the project is on BigQuery and the settings connect to it."""
    bigquery = settings.bigquery
    if not enabled or adapter != "bigquery" or bigquery is None or bigquery.exports:
        return None

    def connect() -> "BigQuery":
        with needs_extra("bigquery"):
            from cost_pipeline.warehouses.bigquery import client
        # With no location, a query runs where its tables are.
        only_region = bigquery.regions[0] if len(bigquery.regions) == 1 else None
        return client.connect(bigquery, location=only_region)

    return estimator_for(settings, connect, next(iter(bigquery.regions), "US"))


def estimator_for(
    settings: Settings, connect: Callable[[], "BigQuery"], region: str, *, reserved: bool = False
) -> Estimator:
    from cost_pipeline.store.list_prices import on_demand_price

    if reserved or settings.check.cost.capacity_pricing:
        return BigQueryEstimator(connect, Rate(None, "no price: the slots are reserved"))
    price = on_demand_price(region, settings.ledger)
    if price is None:
        raise InputError(
            f"BigQuery's on-demand price in `{region}` is not in our list.",
            f"Set `ledger.bigquery_price_per_tib: {{{region}: PRICE}}`.",
        )
    is_list_price = price == on_demand_price(region, LedgerSettings())
    whose = "the list price" if is_list_price else "your price"
    return BigQueryEstimator(
        connect, Rate(price, f"{format_money(price)} a TiB, {whose} in {region}")
    )


def changed_sql_files(
    git: Git, base: str, head: str | None, project_path: str | Path
) -> tuple[SqlFile, ...]:
    """Changed `.sql` files that are not the dbt project's. With no `head`, in the working tree."""
    changed = [path for path in git.changed_files(base, head) if path.lower().endswith(".sql")]
    folders = _project_folders(git, base, PurePosixPath(project_path)) if changed else []
    files = (
        SqlFile(path, _text(git, base, path), _text(git, head, path))
        for path in changed
        if not any(PurePosixPath(path).is_relative_to(folder) for folder in folders)
    )
    return tuple(file for file in files if file.base != file.head)


def _project_folders(git: Git, commit: str, project: PurePosixPath) -> list[PurePosixPath]:
    """As the base declares them, so that a change cannot hide a file by claiming its folder."""
    from cost_pipeline.settings.sources import parse_yaml

    project_file, *package_files = (
        parse_yaml(git.show(commit, str(project / name)) or b"", name)
        for name in ("dbt_project.yml", "packages.yml", "dependencies.yml")
    )
    declared = (project_file.get(key, default) for key, default in _DBT_FOLDERS.items())
    folders = [f for value in declared for f in (value if isinstance(value, list) else [value])]
    packages = (package for file in package_files for package in file.get("packages", ()))
    folders += [package["local"] for package in packages if "local" in package]
    return [PurePosixPath(posixpath.normpath(project / str(folder))) for folder in folders]


def _text(git: Git, commit: str | None, path: str) -> str | None:
    file = git.root / path
    content = git.show(commit, path) if commit else file.read_bytes() if file.is_file() else None
    return None if content is None else content.decode("utf-8-sig", errors="replace")
