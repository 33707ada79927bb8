"""Synthetic raw tables. Rows are only ever added: three days before the change, two after."""

from datetime import date, datetime, timedelta
from random import Random

from cost_pipeline_tests.changes.shapes import KEY, TIME

KEYS = range(1, 101)
ROWS_A_DAY = 20
FIRST_DAY = date(2025, 6, 1)
MERGE_DAY = date(2025, 6, 4)
WORDS = ("Amber", "Birch", "Cedar", "Delta", "Ember", "Fjord")
_PLACE = "struct(city varchar, zone integer)"

SOURCES = {
    "sales": {
        "amount": "integer",
        "units": "integer",
        "price": "decimal(10,2)",
        "status": "varchar",
        "channel": "varchar",
        "due_on": "date",
    },
    "visits": {
        "seconds": "integer",
        "hits": "bigint",
        "status": "varchar",
        "device": "varchar",
        "is_known": "boolean",
        "place": _PLACE,
    },
    "refunds": {
        "amount": "integer",
        "fee": "decimal(10,2)",
        "reason": "varchar",
        "agent": "varchar",
        "settled_at": "timestamp",
    },
    "parcels": {
        "grams": "integer",
        "units": "integer",
        "carrier": "varchar",
        "channel": "varchar",
        "shipped_on": "date",
        "depot": _PLACE,
    },
}
_NULLABLE = ("units", "channel", "device", "fee", "agent")


def _value(rng, name, data_type):
    if name in _NULLABLE and rng.random() < 0.2:
        return "null"
    day = FIRST_DAY + timedelta(days=rng.randrange(90))
    return {
        "integer": str(rng.randrange(2, 400)),
        "bigint": str(rng.randrange(2, 900)),
        "decimal(10,2)": f"{rng.uniform(1, 300):.2f}",
        "varchar": f"'{rng.choice(WORDS)}'",
        "boolean": rng.choice(("true", "false")),
        "date": f"'{day}'",
        "timestamp": f"'{day} {rng.randrange(1, 24):02}:30:00'",
        _PLACE: f"{{'city': '{rng.choice(WORDS)}', 'zone': {rng.randrange(1, 60)}}}",
    }[data_type]


def load_sources(db, *, after_merge, engine):
    db.execute("create schema if not exists raw")
    for table, columns in SOURCES.items():
        rng, rows = Random(table), []
        columns = {n: kind for n, kind in columns.items() if kind != _PLACE or engine == "duckdb"}
        for key in KEYS:
            day, position = divmod(key - 1, ROWS_A_DAY)
            loaded = datetime.fromisoformat(f"{FIRST_DAY} 01:10") + timedelta(day, hours=position)
            values = ", ".join(_value(rng, *column) for column in columns.items())
            # Each table lacks other keys, so that the kind of a join matters.
            if rng.random() > 0.12 and (after_merge or loaded.date() < MERGE_DAY):
                rows.append(f"({key}, '{loaded}', {values})")
        declared = ", ".join(map(" ".join, columns.items()))
        db.execute(
            f"create table if not exists raw.{table} ({KEY} integer, {TIME} timestamp, {declared});"
            f"delete from raw.{table};"
            f"insert into raw.{table} values {', '.join(rows)}"
        )
