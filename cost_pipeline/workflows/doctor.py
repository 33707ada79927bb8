"""Try each configured connection as the pipeline would, and say what is missing."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from cost_pipeline.checkout.dbt import DbtOptions, find_dbt
from cost_pipeline.checkout.dbt_debug import debug_project
from cost_pipeline.errors import CostPipelineError, InputError, StoreError
from cost_pipeline.settings import Settings
from cost_pipeline.settings.platforms import BigQuerySettings, DatabricksSettings
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.store.ledger import Ledger
from cost_pipeline.store.sources import TABLES
from cost_pipeline.store.state import state_database
from cost_pipeline.warehouses.bigquery.history import job_user_grant, location, unread_places
from cost_pipeline.warehouses.databricks.build_schema import BuildSchema
from cost_pipeline.warehouses.databricks.history import DatabricksHistory, configured_tables
from cost_pipeline.warehouses.errors import WarehouseError
from cost_pipeline.warehouses.history import History, Window
from cost_pipeline.workflows.pull import (
    connect_bigquery,
    connect_databricks,
    offered_tables,
    open_history,
)
from cost_pipeline.workflows.repositories.followed import test_connection

_RETRY_SECONDS = 10
_RECENT = timedelta(days=3)
_SMALLEST_CAP = 10 * 2**20
_REDACTED = """SELECT count(*) AS statements, count_if(statement_text = '<REDACTED>') AS redacted
FROM system.query.history WHERE start_time >= DATE '{since}'"""


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str = ""


def diagnose(settings: Settings, project_dir: Path, dbt: DbtOptions) -> Iterator[Diagnosis]:
    """It stores nothing, and posts nothing."""
    settings = _impatient(settings)
    yield _attempt("Store", lambda: _open_store(settings.home))
    tables = offered_tables(settings)
    if settings.bigquery and not settings.bigquery.exports:
        yield from _bigquery(settings, settings.bigquery, tables.pop("bigquery", ()))
    if settings.databricks and not settings.databricks.exports:
        del tables["databricks"]
        yield from _databricks(settings.databricks)
    for platform, names in tables.items():
        yield from _dbt_cloud(settings) if platform == "dbt_cloud" else _folder(settings, names)
    if not (settings.bigquery or settings.databricks):
        fix = "Add a `bigquery` or `databricks` section, or use `cost-pipeline import`."
        yield Diagnosis("Warehouse", "warning", "None is configured, so no bill is pulled.", fix)
    for repository in settings.repositories:
        yield _attempt(repository.name, functools.partial(test_connection, settings, repository))
        if repository.baselines == "compile" or repository.compile_branches:
            yield _attempt(f"{repository.name}: dbt", functools.partial(find_dbt, repository.dbt))
    if variable := settings.alerts.webhook_variable:
        yield _attempt("Slack", lambda: _has_webhook(variable))
    if (project_dir / "dbt_project.yml").exists():
        yield _attempt("dbt", lambda: debug_project(project_dir, dbt))


def _attempt(subject: str, probe: Callable[[], str], principal: str = "PRINCIPAL") -> Diagnosis:
    try:
        return Diagnosis(subject, "ok", probe())
    except CostPipelineError as error:
        return Diagnosis(subject, "failed", error.cause, error.fix.replace("PRINCIPAL", principal))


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


def _bigquery(
    settings: Settings, section: BigQuerySettings, tables: tuple[str, ...]
) -> Iterator[Diagnosis]:
    def sign_in() -> str:
        client = connect_bigquery(section)
        try:
            [row] = client.rows(
                "SELECT SESSION_USER() AS name",
                max_bytes_billed=_SMALLEST_CAP,
                location=location(section.regions[0]),
            )
        except WarehouseError as error:
            raise error.advised({"denied": job_user_grant(client.project)}) from None
        kind = "serviceAccount" if row["name"].endswith(".gserviceaccount.com") else "user"
        return row["name"] if "://" in row["name"] else f"{kind}:{row['name']}"

    login = _attempt("BigQuery", sign_in)
    yield _signed_in(login)
    if login.status == "failed" or not tables:
        return
    history = open_history(settings, "bigquery")
    reads = list(_tables(history, tables, login.message))
    yield from reads
    if not section.billing_export:
        fix = "Turn on the Cloud Billing export, and set `bigquery.billing_export`."
        yield Diagnosis("The bill", "warning", "Costs will be list-price estimates.", fix)
    elif all(read.status == "ok" for read in reads):
        check = _attempt("The bill", lambda: ", ".join(unread_places(history, _recent())))
        yield check if check.status == "failed" else _bill_coverage(check.message)


def _bill_coverage(unread: str) -> Diagnosis:
    if not unread:
        return Diagnosis("The bill", "ok", "no recent query was billed outside these projects")
    message = f"Queries were billed in {unread}, whose jobs are not read."
    fix = "Add them to `bigquery.projects` and `bigquery.regions`, or they stay unattributed."
    return Diagnosis("The bill", "warning", message, fix)


def _databricks(section: DatabricksSettings) -> Iterator[Diagnosis]:
    connect = functools.cache(lambda: connect_databricks(section))
    login = _attempt("Databricks", lambda: connect().rows("SELECT current_user() AS n")[0]["n"])
    yield _signed_in(login)
    if login.status == "failed":
        return
    yield from _tables(DatabricksHistory(connect), configured_tables(section), login.message)
    if name := section.build_schema:
        schema = BuildSchema(connect(), name)
        yield _attempt(name, lambda: f"holds {len(schema.check())} of our tables", login.message)
    try:
        [counts] = connect().rows(_REDACTED.format(since=_recent().start))
    except WarehouseError:
        return  # The table's own line has said why.
    if counts["redacted"]:
        yield Diagnosis(
            "Query text",
            "warning",
            f"{counts['redacted']:,} of {counts['statements']:,} recent statements are redacted, "
            "so only dbt's query tags name their nodes, with no target or invocation.",
            f"Add {login.message} to the account group `databricks_pii_access`.",
        )


def _signed_in(login: Diagnosis) -> Diagnosis:
    return (
        replace(login, message=f"runs queries as {login.message}")
        if login.status == "ok"
        else login
    )


def _tables(history: History, tables: tuple[str, ...], principal: str) -> Iterator[Diagnosis]:
    for table in tables:
        for scope in history.scopes(table):
            subject = TABLES[table].title + (f" in {scope}" if scope else "")
            yield _attempt(
                subject, functools.partial(_read_no_days, history, table, scope), principal
            )


def _read_no_days(history: History, table: str, scope: str) -> str:
    """The pull's own query, over an empty window: it needs the same grants and columns."""
    today = _recent().end
    for _ in history.read(table, scope, Window(today, today)):
        pass
    return "readable"


def _folder(settings: Settings, tables: tuple[str, ...]) -> Iterator[Diagnosis]:
    platform = TABLES[tables[0]].platform
    history = open_history(settings, platform)

    def list_tables() -> str:
        found = [TABLES[table].title for table in tables if history.scopes(table)]
        if not found:
            raise InputError("The folder holds no export.", "See docs/import.md.")
        return "holds " + ", ".join(found)

    yield _attempt(f"`{platform}.exports`", list_tables)


def _dbt_cloud(settings: Settings) -> Iterator[Diagnosis]:
    history = open_history(settings, "dbt_cloud")

    def count(table: str) -> int:
        return sum(batch.num_rows for batch in history.read(table, "", _recent()))

    yield _attempt(
        "dbt Cloud",
        lambda: f"jobs: {count('dbt_cloud_jobs'):,}; recent runs: {count('dbt_cloud_runs'):,}",
    )


def _has_webhook(variable: str) -> str:
    read_secret(variable, "alerts.webhook_variable")
    return f"{variable} is set; nothing was sent"


def _recent() -> Window:
    today = datetime.now(UTC).date()
    return Window(today - _RECENT, today + timedelta(1))
