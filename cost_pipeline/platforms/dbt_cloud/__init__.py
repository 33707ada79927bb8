"""dbt Cloud's jobs, runs and builds."""
