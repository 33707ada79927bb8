"""The tables that the ledger is built from. Files and pulls both load into these."""

from cost_pipeline.store.sources import bigquery, databricks, dbt_cloud

TABLES = {table.name: table for table in (*bigquery.TABLES, *databricks.TABLES, *dbt_cloud.TABLES)}
