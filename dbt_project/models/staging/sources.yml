sources:
  - name: raw
    description: Rows from pulls and imported files, typed and free of duplicates.
    tables:
      - name: bigquery_jobs
      - name: bigquery_billing
      - name: bigquery_reservations
      - name: bigquery_storage
      - name: databricks_usage
      - name: databricks_prices
      - name: databricks_queries
      - name: databricks_warehouses
      - name: databricks_warehouse_events
      - name: databricks_jobs
      - name: databricks_table_lineage
      - name: databricks_column_lineage
      - name: dbt_cloud_jobs
      - name: dbt_cloud_runs
      - name: dbt_cloud_builds
      - name: dbt_nodes
        description: The nodes of every imported manifest and pushed baseline.
  - name: settings
    schema: raw
    description: The `ledger` section of the settings.
    tables:
      - name: rates
      - name: client_rules
