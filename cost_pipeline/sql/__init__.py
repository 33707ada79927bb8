"""All use of sqlglot."""
