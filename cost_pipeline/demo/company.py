"""Sets the sample company up in `<home>/demo`: its repository, warehouse, bills and settings."""

import shutil
import sysconfig
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.checkout.dbt import DbtOptions, run_dbt
from cost_pipeline.checkout.model_files import with_config
from cost_pipeline.demo.activity import DATABASE, UNREAD_MODEL, write_bills
from cost_pipeline.demo.bills.workload import HOUR, midnight
from cost_pipeline.demo.repository import FILES, Branch, SampleRepository
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.load import load_project
from cost_pipeline.platforms.history import Window
from cost_pipeline.settings import SETTINGS_FILE, Settings
from cost_pipeline.settings.sources import parse_own_yaml, validate
from cost_pipeline.store.database import memory_connection, sql_string
from cost_pipeline.store.ingest.synthetic import is_synthetic, mark_synthetic
from cost_pipeline.store.ledger.dbt import ledger_dbt
from cost_pipeline.workflows.pull import offered_tables, open_history, pull, pulled_until

COSTLY = Branch("sessions-as-view", "Make int_sessions a view to save storage")
SAVING = Branch("stop-legacy-funnel", "Stop building rpt_legacy_funnel")
DRIFTING = Branch("net-revenue", "Count revenue net of refunds")
OPEN = (
    Branch("rename-coupon-code", "Rename coupon_code to promo_code"),
    DRIFTING,
    Branch("customer-country", "Add each customer's country"),
)
_MERGED_EARLIER = {
    Branch("coupon-usage", "Count orders by coupon"): timedelta(days=-5),
    Branch("daily-order-count", "Add the order count to daily revenue"): timedelta(days=12),
}
"""Each with its distance from the first day of the bills."""
_BILLED = timedelta(weeks=8)
_COSTLY_MERGE = timedelta(weeks=5)
_UNTIL_THE_FIX = timedelta(days=6)
_PULLED_BY_DAGSTER = timedelta(days=1)
"""Dagster writes two events for each table and day, so older days are loaded without it."""
_OFFICE_HOUR = 15 * HOUR
_READY = "ready"
_DBT = Path(sysconfig.get_path("scripts"), "dbt")


@dataclass(frozen=True)
class Company:
    folder: Path

    @classmethod
    def under(cls, home: Path) -> "Company":
        return cls(home.resolve() / "demo")

    @property
    def repository(self) -> SampleRepository:
        return SampleRepository(self.folder / "shop")

    @property
    def settings_file(self) -> Path:
        return self.folder / SETTINGS_FILE

    @property
    def findings_file(self) -> Path:
        return self.folder / "findings.txt"

    @property
    def dbt(self) -> DbtOptions:
        return DbtOptions(str(_DBT), profiles_dir=self.repository.root)

    @property
    def settings(self) -> Settings:
        """Read from the file alone: the user's variables could name a real warehouse or Slack."""
        origin = str(self.settings_file)
        return validate(Settings, parse_own_yaml(self.settings_file.read_bytes(), origin), origin)

    @property
    def first_day(self) -> date:
        """Of the bills."""
        return self.settings.pipeline.first_day + _PULLED_BY_DAGSTER - _BILLED

    @property
    def merge_day(self) -> date:
        return self.first_day + _COSTLY_MERGE

    @property
    def is_ready(self) -> bool:
        """Wholly set up, and not moved since: its files hold absolute paths."""
        return (self.folder / _READY).exists() and self.settings.home == self.folder

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait for any other process that is setting the company up."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            yield

    def start(self) -> None:
        """Begin again, on the day when the costly pull request is open and not yet merged."""
        now = datetime.now(UTC)
        first = now.date() - _BILLED
        self._clear()
        self.settings_file.write_text(yaml.safe_dump(self._settings(first), sort_keys=False))
        opening = midnight(first) + _OFFICE_HOUR
        self.repository.create(yaml.safe_dump(self._profile()), opening - timedelta(days=30))
        for branch, distance in _MERGED_EARLIER.items():
            self.repository.open(branch, opening + distance - HOUR)
            self.repository.merge(branch, opening + distance)
        self.repository.open(COSTLY, opening + _COSTLY_MERGE - HOUR)
        with ThreadPoolExecutor() as beside:
            # The graph needs our own dbt project parsed, and a second core is free for that now.
            beside.submit(ledger_dbt(self.folder).manifest)
            project = load_project(self._build_warehouse())
        deployed = self.merge_day + timedelta(1)
        write_bills(self.folder / "bills", project, first, deployed, deployed + _UNTIL_THE_FIX, now)

    def catch_up(self, make_saving: Callable[[Path], object]) -> None:
        """Merge the costly pull request on its day, then a saving, and open today's.

        `make_saving` edits the project in the folder that it is given.
        """
        merged_at = midnight(self.merge_day) + _OFFICE_HOUR
        self.repository.merge(COSTLY, merged_at)
        self.repository.open(SAVING, merged_at + _UNTIL_THE_FIX - HOUR, make_saving)
        self.repository.merge(SAVING, merged_at + _UNTIL_THE_FIX)
        for branch in OPEN:
            self.repository.open(branch, datetime.now(UTC))
        (self.folder / _READY).write_text(self.repository.fingerprint())

    def load_bills(self, until: date) -> None:
        """Every day before `until`."""
        settings = self.settings
        for platform, tables in offered_tables(settings).items():
            history, resume = open_history(settings, platform), pulled_until(settings, platform)
            for table in tables:
                pull(settings, history, table, Window(resume or self.first_day, until))

    def set_aside_edits(self) -> Path | None:
        """Keep the repository if a visitor has worked in it, and say where it went."""
        ready = self.folder / _READY
        if not ready.exists() or self.repository.fingerprint() in ("", ready.read_text()):
            return None
        kept = self.folder.with_name("demo-edits") / f"shop-{datetime.now(UTC):%Y%m%dT%H%M%S}"
        kept.parent.mkdir(exist_ok=True)
        ready.unlink()
        return self.repository.root.rename(kept)

    def _clear(self) -> None:
        if self.folder.exists() and any(self.folder.iterdir()):
            if not is_synthetic(self.folder):
                raise InputError(
                    f"{self.folder} holds files that the demo did not write.",
                    "Move them, or set COST_PIPELINE_HOME to another folder.",
                )
            (self.folder / _READY).unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        mark_synthetic(self.folder)

    def _build_warehouse(self) -> Path:
        with memory_connection() as connection:
            connection.execute(f"attach {sql_string(self._warehouse)} as shop; use shop")
            connection.execute((FILES / "raw.sql").read_text())
        root, target = self.repository.root, self.repository.root / "target"
        run_dbt(["build"], root, target, replace(self.dbt, target="prod"))
        return target

    @property
    def _warehouse(self) -> Path:
        return self.folder / f"{DATABASE}.duckdb"

    def _profile(self) -> dict[str, Any]:
        prod = {"type": "duckdb", "path": str(self._warehouse), "schema": "analytics"}
        # DuckDB lets several compiles share the file only if none of them can write to it.
        read_only = prod | {"config_options": {"access_mode": "read_only"}}
        return {"shop": {"target": "read_only", "outputs": {"prod": prod, "read_only": read_only}}}

    def _settings(self, first: date) -> dict[str, Any]:
        root, bills = str(self.repository.root), self.folder / "bills"
        return {
            "home": str(self.folder),
            "bigquery": {"exports": str(bills / "bigquery")},
            "databricks": {"exports": str(bills / "databricks")},
            "repositories": [
                {
                    "name": "shop",
                    "forge": "local",
                    "path": root,
                    "baselines": "compile",
                    "compile_branches": True,
                    "dbt": str(_DBT),
                    "profiles_dir": root,
                    "interval_seconds": 10,
                }
            ],
            "report": {"title": "Sample Shop"},
            "alerts": {"budgets": [{"name": "Warehouses", "monthly": 3000}]},
            "pipeline": {
                "first_day": first + _BILLED - _PULLED_BY_DAGSTER,
                "pull_cron": "*/5 * * * *",
            },
        }


def _stop_unread_model(root: Path) -> None:
    """The edit that `fix` makes in the tour. Here there is no ledger yet for it to read."""
    [model] = root.glob(f"models/*/{short_name(UNREAD_MODEL)}.sql")
    model.write_text(with_config(model.read_text(), {"enabled": False}))


def ready_company(home: Path) -> Company:
    """The company as it stands today, set up first if need be. Nothing is materialized."""
    company = Company.under(home)
    if not company.is_ready:
        with company.alone():
            if not company.is_ready:
                company.set_aside_edits()
                company.start()
                company.catch_up(_stop_unread_model)
                company.load_bills(until=company.settings.pipeline.first_day)
    return company
