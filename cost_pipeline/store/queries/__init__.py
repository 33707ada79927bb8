"""Queries over the published marts that feed `insights`. Bulk rows never leave DuckDB."""
