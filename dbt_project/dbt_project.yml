name: cost_pipeline
profile: cost_pipeline
require-dbt-version: ">=1.11.0"

flags:
  send_anonymous_usage_stats: false
  use_colors: false

vars:
  # Each platform has a folder in `models/`, with a model `int_PLATFORM__SHAPE` for each of its
  # `shapes` (see macros/shapes.sql). The marts union those. `dim_platforms` explains the other keys.
  platforms:
    bigquery:
      title: BigQuery
      provider: Google Cloud
      time_zone: America/Los_Angeles
      compute_products: [analysis, reservation]
      is_billed_by_uptime: false
      shows_views: false
      shapes: [statements, charges, bills, accesses]

    databricks:
      title: Databricks
      provider: Databricks
      time_zone: UTC
      compute_products: [SQL]
      is_billed_by_uptime: true
      shows_views: true
      # Its models can be built in the warehouse. A home must then hold none of these rows.
      stays_in_warehouse: [databricks_usage, databricks_queries]
      shapes: [
        statements, charges, bills, accesses, workloads, runs, activity, resources, jobs, uptime,
        timeline, idle_periods
      ]

    dbt_cloud:
      shapes: [jobs, invocations]

models:
  cost_pipeline:
    +materialized: by_day
    marts: &marts
      +materialized: table
      +contract: {enforced: true}
    bigquery: {marts: *marts}
    databricks: {marts: *marts}
    dbt_cloud: {marts: *marts}
