name: cost_pipeline
profile: cost_pipeline
require-dbt-version: ">=1.11.0"

flags:
  send_anonymous_usage_stats: false
  use_colors: false

models:
  cost_pipeline:
    staging:
      +materialized: view
    intermediate:
      +materialized: by_day
    marts:
      +materialized: table
      +contract: {enforced: true}

seeds:
  cost_pipeline:
    bigquery_list_prices:
      +column_types: {price: "decimal(24, 10)", valid_from: date, valid_to: date}
