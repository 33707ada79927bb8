"""Git, isolated checkouts, and the user's own dbt."""
