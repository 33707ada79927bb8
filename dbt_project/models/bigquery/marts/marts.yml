models:
  - name: fct_table_storage
    description: >
      One row per BigQuery table in the newest snapshot, with an estimate of its storage cost.
    columns:
      - name: platform
        data_type: string
        description: "`bigquery` or `databricks`."
      - name: relation
        data_type: string
        description: "`database.schema.table`, in lower case."
      - name: measured_on
        data_type: date
        description: The snapshot's date.
      - name: total_rows
        data_type: bigint
        description: Its rows.
      - name: bytes
        data_type: bigint
        description: Its logical bytes.
      - name: monthly_cost
        data_type: decimal(28, 9)
        description: USD at the list price of logical storage; null for a region whose price we lack.
      - name: last_modified_at
        data_type: timestamp
        description: Its last write.
