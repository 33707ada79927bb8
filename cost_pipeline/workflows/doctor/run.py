"""Every diagnosis, in the order in which a run would need things."""

import functools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cost_pipeline.checkout.dbt import DbtOptions, debug_project, find_dbt
from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.settings import Settings
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.slack import probe_webhook
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.sources import TABLES
from cost_pipeline.store.state.state_file import state_database
from cost_pipeline.workflows.doctor import probes
from cost_pipeline.workflows.doctor.bigquery import diagnose_bigquery
from cost_pipeline.workflows.doctor.databricks import diagnose_databricks
from cost_pipeline.workflows.doctor.probes import Diagnosis, attempt
from cost_pipeline.workflows.pull import offered_tables, open_history
from cost_pipeline.workflows.repositories.followed import test_connection

_RETRY_SECONDS = 10


def diagnose(settings: Settings, project_dir: Path, dbt: DbtOptions) -> Iterator[Diagnosis]:
    """It stores nothing, and posts nothing."""
    settings = _impatient(settings)
    yield attempt("Store", lambda: _open_store(settings.home))
    tables = offered_tables(settings)
    if settings.bigquery and not settings.bigquery.exports:
        yield from diagnose_bigquery(settings, settings.bigquery, tables.pop("bigquery", ()))
    if settings.databricks and not settings.databricks.exports:
        del tables["databricks"]
        yield from diagnose_databricks(settings.databricks)
    for platform, names in tables.items():
        yield from _dbt_cloud(settings) if platform == "dbt_cloud" else _folder(settings, names)
    if not (settings.bigquery or settings.databricks):
        fix = "Add a `bigquery` or `databricks` section, or use `cost-pipeline import`."
        yield Diagnosis("Warehouse", "warning", "None is configured, so no bill is pulled.", fix)
    for repository in settings.repositories:
        yield attempt(repository.name, functools.partial(test_connection, settings, repository))
        if repository.baselines == "compile" or repository.compile_branches:
            yield attempt(f"{repository.name}: dbt", functools.partial(find_dbt, repository.dbt))
    for variable in settings.alerts.webhook_variables:
        yield attempt(f"Slack: {variable}", functools.partial(_webhook, variable))
    if (project_dir / PROJECT_FILE).exists():
        yield attempt("dbt", lambda: debug_project(project_dir, dbt))


def _impatient(settings: Settings) -> Settings:
    """Someone is watching: a wrong address should not be retried for minutes."""
    sections = {name: getattr(settings, name) for name in ("bigquery", "databricks", "dbt_cloud")}
    hurried = {
        name: replace(section, retry_seconds=min(section.retry_seconds, _RETRY_SECONDS))
        for name, section in sections.items()
        if section
    }
    return replace(settings, **hurried)


def _open_store(home: Path) -> str:
    try:
        nearest = next(folder for folder in (home, *home.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        fix = "Set COST_PIPELINE_HOME to a folder that this user can write to."
        raise StoreError(f"Cannot write to {home}: {error.strerror}.", fix) from None
    found = [
        store for store in (Ledger(home).database, state_database(home)) if store.path.exists()
    ]
    for store in found:
        with store.connect():
            pass
    return f"{home} is writable" + "".join(f", {store.path.name} opens" for store in found)


def _folder(settings: Settings, tables: tuple[str, ...]) -> Iterator[Diagnosis]:
    platform = TABLES[tables[0]].platform
    history = open_history(settings, platform)

    def list_tables() -> str:
        found = [TABLES[table].title for table in tables if history.scopes(table)]
        if not found:
            raise InputError("The folder holds no export.", "See docs/import.md.")
        return "holds " + ", ".join(found)

    yield attempt(f"`{platform}.exports`", list_tables)


def _dbt_cloud(settings: Settings) -> Iterator[Diagnosis]:
    history = open_history(settings, "dbt_cloud")

    def count(table: str) -> int:
        return sum(batch.num_rows for batch in history.read(table, "", probes.recent()))

    yield attempt(
        "dbt Cloud",
        lambda: f"jobs: {count('dbt_cloud_jobs'):,}; recent runs: {count('dbt_cloud_runs'):,}",
    )


def _webhook(variable: str) -> str:
    probe_webhook(read_secret(variable, "alerts"))
    return "the webhook exists; nothing was posted"
