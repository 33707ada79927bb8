"""What each dbt adapter does to an existing relation, and what it refuses, as data.

The facts are read from each adapter's macros; a module's docstring names the version. No other
module of the check asks which warehouse it is on.
"""

from cost_pipeline.check.adapters.adapter import MERGE, Adapter
from cost_pipeline.check.adapters.bigquery import BIGQUERY
from cost_pipeline.check.adapters.databricks import DATABRICKS
from cost_pipeline.check.adapters.duckdb import DUCKDB
from cost_pipeline.check.adapters.postgres import POSTGRES, REDSHIFT
from cost_pipeline.check.adapters.snowflake import SNOWFLAKE

ADAPTERS = {a.name: a for a in (BIGQUERY, DATABRICKS, SNOWFLAKE, DUCKDB, POSTGRES, REDSHIFT)}


def adapter_for(dialect: str) -> Adapter:
    generic = Adapter(name=dialect, default_strategy="merge", strategies={"merge": MERGE})
    return ADAPTERS.get(dialect, generic)
