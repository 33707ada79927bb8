models:
  - name: stg_bigquery__jobs
    description: One row per job, with dbt's comment and the labels read.
  - name: stg_bigquery__billing
    description: One row per line of the bill for a BigQuery service, net of its credits.
  - name: stg_databricks__statements
    description: One row per statement on a SQL warehouse, with the interval in which it executed.
  - name: stg_databricks__usage
    description: One row per usage record, corrections included.
  - name: stg_databricks__prices
    description: One row per SKU and period, with the effective list price in USD.
  - name: stg_dbt_cloud__builds
    description: One row per dbt Cloud run, build step and node.
  - name: int_bigquery__bill_lines
    description: The lines of the bill, each from one export where two were loaded.
  - name: int_bigquery__unnamed_slots
    description: One row per day, project and region with slots, on jobs that name no reservation.
  - name: int_bigquery__pools
    description: One row per day, product, project, region and currency of the bill.
  - name: int_bigquery__statements
    description: One row per finished job, priced at its pool's effective rate or estimated.
  - name: int_bigquery__remainders
    description: One row per pool, with what its jobs leave over and the share of it that was idle.
  - name: int_databricks__priced_usage
    description: One row per day, SKU and owner of the bill; for a warehouse, one per hour.
  - name: int_databricks__statement_days
    description: One row per statement and UTC day on which it executed.
  - name: int_databricks__sweep
    description: One row per warehouse and instant at which its statements or clusters change.
  - name: int_databricks__statements
    description: One row per statement and day, with its share of the warehouse's bill.
  - name: int_databricks__remainders
    description: The part of the bill that no statement takes, and the share of it that was idle.
  - name: int_node_names
    description: One row per platform and unique id, label or tag that names exactly one node.
  - name: int_daily_statement_costs
    description: One row per day and owner, with the cost of its statements.
  - name: int_hidden_invocations
    description: One row per day and session with redacted statements whose invocation is known.
  - name: int_node_statements
    description: The statements of dbt nodes, each with the run that it belongs to.
  - name: int_long_builds
    description: One row per day of each build that outlasts the margin of a window.
  - name: int_table_accesses
    description: The relations and columns that each day's statements read and wrote.
