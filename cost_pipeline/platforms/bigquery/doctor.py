"""Whether BigQuery lets us in, and whether the listed projects cover the bill."""

from collections.abc import Iterator

from cost_pipeline.platforms import probes
from cost_pipeline.platforms.bigquery.history import (
    BigQueryHistory,
    job_user_grant,
    location,
    pulled_tables,
)
from cost_pipeline.platforms.bigquery.tables import TABLES
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.history import History, Window
from cost_pipeline.platforms.probes import Diagnosis, attempt, read_tables, signed_in
from cost_pipeline.settings.platforms import BigQuerySettings

_SMALLEST_CAP = 10 * 2**20


def diagnose(section: BigQuerySettings) -> Iterator[Diagnosis]:
    history = BigQueryHistory(section)
    tables = [TABLES[name] for name in pulled_tables(section)]

    def sign_in() -> str:
        client = history.client()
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

    login = attempt("BigQuery", sign_in)
    yield signed_in(login)
    if login.status == "failed" or not tables:
        return
    reads = list(read_tables(history, tables, login.message))
    yield from reads
    if not section.billing_export:
        fix = "Turn on the Cloud Billing export, and set `bigquery.billing_export`."
        yield Diagnosis("The bill", "warning", "Costs will be list-price estimates.", fix)
    elif all(read.status != "failed" for read in reads):
        check = attempt("The bill", lambda: ", ".join(_unread_places(history, probes.recent())))
        yield check if check.status == "failed" else _bill_coverage(check.message)


def _unread_places(history: History, window: Window) -> list[str]:
    """Where the bill shows queries but no jobs are pulled. Nothing else reveals them.

    A project that runs on slots shows only as `Analysis Slots Attribution`, at no cost.
    """
    [export] = history.scopes("bigquery_billing")
    columns = ["project_id", "location", "sku_description", "usage_amount_in_pricing_units"]
    billed = {
        f"{row['project_id']}/{location(row['location'])}"
        for batch in history.read("bigquery_billing", export, window)
        for row in batch.select(columns).to_pylist()
        if all(row.values()) and row["sku_description"].startswith("Analysis")
    }
    return sorted(billed - set(history.scopes("bigquery_jobs")))


def _bill_coverage(unread: str) -> Diagnosis:
    if not unread:
        return Diagnosis("The bill", "ok", "no recent query was billed outside these projects")
    message = f"Queries were billed in {unread}, whose jobs are not read."
    fix = "Add them to `bigquery.projects` and `bigquery.regions`, or they stay unattributed."
    return Diagnosis("The bill", "warning", message, fix)
