"""Whether Databricks lets us in, and shows the statements' text."""

import functools
from collections.abc import Iterator

from cost_pipeline.platforms import probes
from cost_pipeline.platforms.databricks.build_schema import BuildSchema
from cost_pipeline.platforms.databricks.history import (
    DatabricksHistory,
    configured_tables,
    connect_databricks,
)
from cost_pipeline.platforms.databricks.tables import TABLES
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.platforms.probes import Diagnosis, attempt, read_tables, signed_in
from cost_pipeline.settings.platforms import DatabricksSettings

# With customer-managed keys the text is empty instead.
_REDACTED = """SELECT count(*) AS statements,
  count_if(coalesce(trim(statement_text), '') IN ('<REDACTED>', '')) AS redacted
FROM system.query.history WHERE start_time >= DATE '{since}'"""


def diagnose(section: DatabricksSettings) -> Iterator[Diagnosis]:
    connect = functools.cache(lambda: connect_databricks(section))
    login = attempt("Databricks", lambda: connect().rows("SELECT current_user() AS n")[0]["n"])
    yield signed_in(login)
    if login.status == "failed":
        return
    tables = [TABLES[name] for name in configured_tables(section)]
    yield from read_tables(DatabricksHistory(connect), tables, login.message)
    if name := section.build_schema:
        schema = BuildSchema(connect(), name)
        yield attempt(name, lambda: f"holds {len(schema.check())} of our tables", login.message)
    try:
        [counts] = connect().rows(_REDACTED.format(since=probes.recent().start))
    except WarehouseError:
        return  # The table's own line has said why.
    if counts["redacted"]:
        yield Diagnosis(
            "Query text",
            "warning",
            f"{counts['redacted']:,} of {counts['statements']:,} recent statements are redacted "
            "or empty, so only dbt's query tags name their nodes, with no target or invocation.",
            f"Add {login.message} to the account group `databricks_pii_access`. With "
            "customer-managed keys, set a key on the `system` catalog too.",
        )
