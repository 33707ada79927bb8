"""The DuckDB files under the home folder."""
