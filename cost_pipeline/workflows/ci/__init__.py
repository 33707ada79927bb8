"""Guard pull requests from CI alone, with no Dagster and no store."""
