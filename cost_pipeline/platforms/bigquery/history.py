"""Pulls BigQuery's job history, bill, reservations and storage."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from cost_pipeline.platforms.bigquery.query_text import IN_WAREHOUSE
from cost_pipeline.platforms.bigquery.tables import TABLES
from cost_pipeline.platforms.errors import Reason, WarehouseError, needs_extra
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.pull_sql import read_window, select, within
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.store.ingest.query_comment import GOOGLE_SQL
from cost_pipeline.store.ingest.source_table import Column

if TYPE_CHECKING:
    from pyarrow import RecordBatch

    from cost_pipeline.platforms.bigquery.client import BigQuery

_BILLING = "bigquery_billing"
_NEEDS = {
    "bigquery_jobs": ("roles/bigquery.resourceViewer", "bigquery.jobs.listAll"),
    "bigquery_reservations": ("roles/bigquery.resourceViewer", "bigquery.reservations.list"),
    "bigquery_commitments": ("roles/bigquery.resourceViewer", "bigquery.capacityCommitments.list"),
    "bigquery_dataset_options": ("roles/bigquery.metadataViewer", "bigquery.datasets.get"),
    "bigquery_storage": ("roles/bigquery.metadataViewer", "bigquery.tables.get and .list"),
}


def connect_bigquery(settings: BigQuerySettings, location: str | None = None) -> "BigQuery":
    with needs_extra("bigquery"):
        from cost_pipeline.platforms.bigquery.client import connect
    return connect(settings, location=location)


def pulled_tables(settings: BigQuerySettings) -> tuple[str, ...]:
    return tuple(TABLES if settings.exports else scopes_by_table(settings))


def scopes_by_table(settings: BigQuerySettings) -> dict[str, tuple[str, ...]]:
    """The configured tables. One query sees one project and one region."""

    def places(projects: Sequence[str]) -> tuple[str, ...]:
        pairs = (f"{name}/{location(region)}" for name in projects for region in settings.regions)
        return tuple(dict.fromkeys(pairs))

    export = re.sub(r":(?=\w+\.[\w-]+$)", ".", (settings.billing_export or "").strip("`"))
    scopes = {
        "bigquery_jobs": places(settings.projects),
        _BILLING: (export,) if export else (),
        "bigquery_reservations": places(settings.reservation_projects),
        "bigquery_commitments": places(settings.reservation_projects),
        "bigquery_storage": places(settings.projects if settings.table_storage else ()),
        "bigquery_dataset_options": places(settings.projects if settings.table_storage else ()),
    }
    return {table: found for table, found in scopes.items() if found}


def pull_query(table: str, scope: str, window: Window, columns: Sequence[Column] = ()) -> str:
    """`scope` is the export's table for the bill, and `project/region` otherwise."""
    columns = columns or TABLES[table].columns
    arrival = TABLES[table].arrival
    conditions = within(arrival.column, window) if arrival else []
    if table == _BILLING:
        # Only the ingestion time prunes this table. Its days are Pacific, and can trail the export.
        partitions = Window(window.start - timedelta(1), window.end + timedelta(7))
        conditions += [
            *within("_PARTITIONTIME", partitions),
            "service.description LIKE 'BigQuery%'",
        ]
        if "_resource_" not in scope:  # only the detailed export has it
            columns = [column for column in columns if column.name != "resource_name"]
        return select(columns, {}, f"`{scope}`", conditions)
    project, _, region = scope.partition("/")
    values = {"region": f"'{region}'", "snapshot_date": "CURRENT_DATE()", **IN_WAREHOUSE}
    if table == "bigquery_dataset_options":  # Descriptions and key names stay in the warehouse.
        conditions.append("option_name IN ('labels', 'location', 'storage_billing_model')")
    view = f"`{project}`.`region-{region.lower()}`.{TABLES[table].title}"
    return select(columns, values, view, conditions, GOOGLE_SQL)


class BigQueryHistory:
    def __init__(
        self, settings: BigQuerySettings, connect: Callable[[], "BigQuery"] | None = None
    ) -> None:
        self._settings = settings
        self.client = functools.cache(connect or (lambda: connect_bigquery(settings)))

    def scopes(self, table: str) -> tuple[str, ...]:
        return scopes_by_table(self._settings).get(table, ())

    def read(self, table: str, scope: str, window: Window) -> Iterator["RecordBatch"]:
        client = self.client()

        def run(days: Window, columns: Sequence[Column]) -> Iterator["RecordBatch"]:
            return client.run(
                pull_query(table, scope, days, columns),
                max_bytes_billed=self._settings.max_bytes_billed,
                location=scope.partition("/")[2] or None,
            )

        try:
            yield from read_window(TABLES[table], window, run)
        except WarehouseError as error:
            raise error.advised(_fixes(table, scope, client.project, error.detail)) from None


def job_user_grant(project: str) -> str:
    return _project_grant(project, "roles/bigquery.jobUser", "bigquery.jobs.create")


def _fixes(table: str, scope: str, runner: str, detail: str) -> dict[Reason, str]:
    fixes: dict[Reason, str] = {
        "over_cap": "Even one day is over it: raise `bigquery.max_bytes_billed`."
    }
    if table == _BILLING:
        check = "Set `bigquery.billing_export` to the export's own table, not a view of it."
        grant = (
            "It needs bigquery.tables.getData. Run: GRANT `roles/bigquery.dataViewer` "
            f'ON TABLE `{scope}` TO "PRINCIPAL"'
        )
        fixes |= {"denied": grant, "not_found": check, "invalid": check}
    else:
        grant = _project_grant(scope.partition("/")[0], *_NEEDS[table])
        check = "Check the project's id and `bigquery.regions`."
        fixes |= {"denied": grant, "not_found": check, "invalid": check}
    if "bigquery.jobs.create" in detail:
        fixes["denied"] = job_user_grant(runner)
    if "enable_info_schema_storage" in detail:
        project, _, region = scope.partition("/")
        option = f"`region-{region.lower()}.enable_info_schema_storage`"
        fixes["invalid"] = f"Run: ALTER PROJECT `{project}` SET OPTIONS ({option} = TRUE)"
    return fixes


def _project_grant(project: str, role: str, permission: str) -> str:
    return (
        f"It needs {permission}. Run: gcloud projects add-iam-policy-binding {project} "
        f"--role={role} --member=PRINCIPAL"
    )


def location(region: str) -> str:
    """As the API spells it: multi-regions in upper case. The bill can say `europe` for `EU`."""
    name = region.lower().removeprefix("region-")
    return name if "-" in name else name.replace("europe", "eu").upper()
