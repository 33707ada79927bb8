"""BigQuery, through google-cloud-bigquery."""
