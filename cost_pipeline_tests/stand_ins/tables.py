"""The DuckDB database behind a warehouse's stand-in."""

import duckdb


def open_database():
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    db.execute("set TimeZone = 'UTC'")
    return db


def store(db, name, rows):
    """Keep an Arrow table, or the result of DuckDB SQL, under a name that may hold dots."""
    if not isinstance(rows, str):
        db.register("given", rows)
        rows = "from given"
    db.execute(f'create or replace table "{name}" as {rows}')
