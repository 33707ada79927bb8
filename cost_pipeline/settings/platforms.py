"""The `bigquery`, `databricks` and `dbt_cloud` sections: where history is pulled from."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal

_PROJECT = r"([a-z0-9.-]+:)?[a-z0-9-]+"


@dataclass(frozen=True)
class BigQuerySettings:
    projects: tuple[str, ...] = ()
    """Every project that runs and pays for queries: dbt's `execution_project`, and those of BI."""
    regions: tuple[str, ...] = ("US",)
    """Every location in which those projects run queries, such as `US` or `europe-west2`."""
    execution_project: str | None = None
    """The project that runs our own queries and dry runs; by default the first of `projects`."""
    billing_export: str | None = None
    """The Cloud Billing export, as `project.dataset.table`. Without it costs are list prices."""
    reservation_projects: tuple[str, ...] = ()
    """Administration projects whose reservations and commitments are pulled."""
    table_storage: bool = False
    """Pull each table's stored bytes, and each dataset's labels and billing model."""
    max_bytes_billed: int = 200 * 2**30
    """The most that one query of a pull may bill."""
    keyfile: Path | None = None
    """A service account's key file; by default Application Default Credentials are used."""
    token_variable: str | None = None
    """The variable that holds an OAuth access token, to use in place of a key file."""
    impersonate_service_account: str | None = None
    """A service account to act as."""
    endpoint: str | None = None
    """The API's address, for a private or regional endpoint."""
    retry_seconds: float = 60
    """How long a request is retried after rate limits, server errors and lost connections."""
    query_seconds: float = 900
    """How long one query may run."""
    exports: Path | None = None
    """A folder of exported tables to pull from, in place of the live service."""

    def __post_init__(self) -> None:
        # These names are written into SQL.
        if not all(re.fullmatch(_PROJECT, p) for p in (*self.projects, *self.reservation_projects)):
            raise ValueError("name each project by its id, such as `my-project-123`")
        if not self.regions or not all(re.fullmatch(r"[A-Za-z0-9-]+", r) for r in self.regions):
            raise ValueError("`regions` needs locations such as `US` or `europe-west2`")
        table = rf"`?{_PROJECT}[.:]\w+\.[\w-]+`?"
        if self.billing_export and not re.fullmatch(table, self.billing_export):
            raise ValueError("write `billing_export` as `project.dataset.table`")
        if self.max_bytes_billed < 10 * 2**20:
            raise ValueError("`max_bytes_billed` is in bytes, and any query bills 10 MiB or more")


@dataclass(frozen=True)
class DatabricksSettings:
    warehouse_id: str | None = None
    """The SQL warehouse that runs our queries: its id, or its HTTP path with any `?o=`."""
    profile: str | None = None
    """A profile of the Databricks CLI, which gives the host and the credentials."""
    host: str | None = None
    """The workspace's address; by default the profile's, or `DATABRICKS_HOST`."""
    token_variable: str = "DATABRICKS_TOKEN"
    """The variable that holds a personal access token."""
    client_id: str | None = None
    """A service principal's client id, to sign in with OAuth in place of a token."""
    client_secret_variable: str = "DATABRICKS_CLIENT_SECRET"
    """The variable that holds that service principal's secret."""
    lineage: bool = True
    """Pull table and column lineage, which shows who reads what."""
    build_schema: str | None = None
    """An empty `catalog.schema` in which to build the ledger, so that only its marts are copied."""
    retry_seconds: float = 60
    """How long a request is retried after rate limits, server errors and lost connections."""
    query_seconds: float = 900
    """How long one statement may take, the warehouse's start included."""
    exports: Path | None = None
    """A folder of exported tables to pull from, in place of the live service."""

    def __post_init__(self) -> None:
        if self.build_schema and not re.fullmatch(r"[\w-]+\.[\w-]+", self.build_schema):
            raise ValueError("write `build_schema` as `catalog.schema`")
        if self.build_schema and self.exports:
            raise ValueError("`build_schema` needs a live warehouse; remove it or `exports`")


@dataclass(frozen=True)
class DbtCloudSettings:
    account_id: int
    """The number after `/deploy/` in dbt Cloud's address bar."""
    host: str = "cloud.getdbt.com"
    """The account's access URL, such as `ab123.us1.dbt.com`."""
    token_variable: str = "DBT_CLOUD_API_TOKEN"
    """The variable that holds a service token or personal token."""
    project_ids: tuple[int, ...] = ()
    """The dbt Cloud projects to read; by default all."""
    retry_seconds: float = 360
    """How long a request is retried. dbt Cloud's rate limit lasts five minutes."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(https?://)?[A-Za-z0-9.-]+(:\d{1,5})?(/\S*)?", self.host):
            raise ValueError("write `host` as the account's access URL, such as `emea.dbt.com`")


@dataclass(frozen=True, kw_only=True)
class PlatformSections:
    bigquery: BigQuerySettings | None = None
    """Pull from BigQuery."""
    databricks: DatabricksSettings | None = None
    """Pull from Databricks."""
    dbt_cloud: DbtCloudSettings | None = field(default=None, metadata={"has_bill": False})
    """Pull jobs and runs from dbt Cloud."""


BILLED_PLATFORMS = tuple(
    section.name for section in fields(PlatformSections) if section.metadata.get("has_bill", True)
)
"""Leaves out a service that only adds facts about another platform's spend."""
if TYPE_CHECKING:  # mypy reads only a Literal that is written out.
    BilledPlatform = str
else:
    BilledPlatform = Literal[BILLED_PLATFORMS]
