"""Where history comes from, and where SQL is dry-run."""
