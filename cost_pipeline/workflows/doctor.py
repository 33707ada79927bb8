"""Try each configured connection, in the order in which a run would, and say what is missing."""

import functools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cost_pipeline.checkout.dbt import DbtOptions, debug_project, find_dbt
from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.platforms.probes import Diagnosis, attempt
from cost_pipeline.platforms.registry import TABLES, configured, warehouse_sections
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BILLED_PLATFORMS
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.slack import probe_webhook
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.state.state_file import state_database
from cost_pipeline.workflows.pull import offered_tables, open_history
from cost_pipeline.workflows.repositories.followed import test_connection

_RETRY_SECONDS = 10


def diagnose(settings: Settings, project_dir: Path, dbt: DbtOptions) -> Iterator[Diagnosis]:
    """It stores nothing, and posts nothing."""
    yield attempt("Store", lambda: _open_store(settings.home))
    for platform in configured(settings):
        if section := platform.live_section(settings):
            # Someone is watching: a wrong address should not be retried for minutes.
            patience = min(section.retry_seconds, _RETRY_SECONDS)
            yield from platform.diagnose(replace(section, retry_seconds=patience))
        else:
            yield _folder(settings, platform.name)
    if not any(platform.name in BILLED_PLATFORMS for platform in configured(settings)):
        fix = f"Add a {warehouse_sections()} section, or use `cost-pipeline import`."
        yield Diagnosis("Warehouse", "warning", "None is configured, so no bill is pulled.", fix)
    for repository in settings.repositories:
        yield attempt(repository.name, functools.partial(test_connection, settings, repository))
        if repository.baselines == "compile" or repository.compile_branches:
            yield attempt(f"{repository.name}: dbt", functools.partial(find_dbt, repository.dbt))
    for variable in settings.alerts.webhook_variables:
        yield attempt(f"Slack: {variable}", functools.partial(_webhook, variable))
    if (project_dir / PROJECT_FILE).exists():
        yield attempt("dbt", lambda: debug_project(project_dir, dbt))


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


def _folder(settings: Settings, platform: str) -> Diagnosis:
    history, tables = open_history(settings, platform), offered_tables(settings)[platform]

    def list_tables() -> str:
        found = [TABLES[table].title for table in tables if history.scopes(table)]
        if not found:
            raise InputError("The folder holds no export.", "See docs/start.md.")
        return "holds " + ", ".join(found)

    return attempt(f"`{platform}.exports`", list_tables)


def _webhook(variable: str) -> str:
    probe_webhook(read_secret(variable, "alerts"))
    return "the webhook exists; nothing was posted"
