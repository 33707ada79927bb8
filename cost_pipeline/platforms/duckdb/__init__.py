"""The embedded warehouse: the database file of a dbt-duckdb project."""
