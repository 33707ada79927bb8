"""dbt Cloud, through its Admin API v2."""
