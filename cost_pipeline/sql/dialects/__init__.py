"""What each warehouse's SQL does, as data. Nothing else in `sql` tests a dialect's name.

No parser is imported here, so it is free to load.
"""

from cost_pipeline.sql.dialects.bigquery import BIGQUERY
from cost_pipeline.sql.dialects.databricks import DATABRICKS
from cost_pipeline.sql.dialects.dialect import Dialect
from cost_pipeline.sql.dialects.duckdb import DUCKDB
from cost_pipeline.sql.dialects.postgres import POSTGRES, REDSHIFT
from cost_pipeline.sql.dialects.snowflake import SNOWFLAKE

__all__ = ["DIALECTS", "Dialect", "dialect_for"]

DIALECTS = {d.name: d for d in (BIGQUERY, DATABRICKS, SNOWFLAKE, DUCKDB, POSTGRES, REDSHIFT)}
_ADAPTER_DIALECTS = {"spark": "databricks", "motherduck": "duckdb", "alloydb": "postgres"}


def dialect_for(adapter: str) -> str:
    """The dialect that a dbt adapter speaks. It is supported only if it is in `DIALECTS`."""
    return _ADAPTER_DIALECTS.get(adapter.lower(), adapter.lower())
