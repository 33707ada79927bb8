"""Whether BigQuery lets us in, and whether the listed projects cover the bill."""

from collections.abc import Iterator

from cost_pipeline.platforms import probes
from cost_pipeline.platforms.bigquery.history import (
    BigQueryHistory,
    job_user_grant,
    location,
    pulled_tables,
    unread_places,
)
from cost_pipeline.platforms.bigquery.tables import TABLES
from cost_pipeline.platforms.errors import WarehouseError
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
    elif all(read.status == "ok" for read in reads):
        check = attempt("The bill", lambda: ", ".join(unread_places(history, probes.recent())))
        yield check if check.status == "failed" else _bill_coverage(check.message)


def _bill_coverage(unread: str) -> Diagnosis:
    if not unread:
        return Diagnosis("The bill", "ok", "no recent query was billed outside these projects")
    message = f"Queries were billed in {unread}, whose jobs are not read."
    fix = "Add them to `bigquery.projects` and `bigquery.regions`, or they stay unattributed."
    return Diagnosis("The bill", "warning", message, fix)
