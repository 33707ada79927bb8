"""Runs a case's SQL without dbt, so that the generator knows the columns and values it has.

It gives no answers: only dbt does.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import duckdb
import jinja2

from cost_pipeline_tests.changes.render import macro_file, query_text
from cost_pipeline_tests.changes.shapes import TIME
from cost_pipeline_tests.changes.sources import MERGE_DAY, SOURCES, load_sources

_KINDS = {
    "INTEGER": "int",
    "BIGINT": "int",
    "HUGEINT": "int",
    "DECIMAL": "decimal",
    "VARCHAR": "text",
    "DATE": "date",
    "TIMESTAMP": "timestamp",
    "BOOLEAN": "bool",
    "STRUCT": "struct",
}
_SAME_TYPES = {"1043": "25"}
"""Postgres gives types as numbers, and these are `varchar` and `text`."""
_DUCKDB_ONLY = re.compile(
    r"\b(exclude|replace|rename) \(|qualify|by all|by name|struct_pack|\{'|date_diff|strftime|'!'",
    re.IGNORECASE,
)
_template = lru_cache(maxsize=256)(jinja2.Template)


class Unfit(Exception):
    """A random choice led nowhere, and is made again."""


@dataclass
class Table:
    types: dict[str, str]
    rows: list[tuple]

    @classmethod
    def read(cls, db, sql):
        result = db.execute(sql)
        types = {
            column[0]: _SAME_TYPES.get(str(column[1]), str(column[1]))
            for column in result.description
        }
        if len(types) < len(result.description):
            raise Unfit
        return cls(types, result.fetchall())

    def kind(self, name):
        return _KINDS.get(re.match(r"\w+", self.types[name])[0], "other")

    def values(self, name):
        place = list(self.types).index(name)
        return [row[place] for row in self.rows]

    def content(self):
        """What the table holds, whatever the order of its rows and columns."""
        names = sorted(self.types, key=str.lower)
        rows = Counter(map(repr, zip(*map(self.values, names), strict=True)))
        return [(name.lower(), self.types[name]) for name in names], rows


def literal(value):
    return str(value) if isinstance(value, int) else f"'{value}'"


class Sandbox:
    """Always DuckDB. For another `engine`, it refuses the SQL that only DuckDB has."""

    def __init__(self, engine):
        self.engine = engine
        self.db = duckdb.connect(config={"threads": 1})
        load_sources(self.db, after_merge=True, engine=engine)

    def sql(self, case, node, *, old_rows=False, stand_ins=None):
        if node.kind == "seed":
            rows = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in node.rows)
            return f"select * from (values {rows}) as seed({', '.join(node.rows[0])})"
        stand_ins = stand_ins or {}

        def ref(name, v=None):
            version = v or case.latest.get(name)
            return stand_ins.get(name) or (f"{name}_v{version}" if version else name)

        def source(_, name):
            old = f"(from raw.{name} where {TIME} < '{MERGE_DAY}')"
            return stand_ins.get(name) or (old if old_rows else f"raw.{name}")

        text = macro_file(case) + query_text(case, node)
        if self.engine != "duckdb" and _DUCKDB_ONLY.search(text):
            raise Unfit
        return _template(text).render(
            ref=ref, source=source, var=case.variables.get, is_incremental=lambda: False
        )

    def read(self, sql):
        try:
            return Table.read(self.db, sql)
        except duckdb.Error as error:
            raise Unfit from error

    def relation(self, case, name):
        if name in SOURCES:
            return self.read(f"from raw.{name}")
        return self.read(f"from {name}_v1" if name in case.latest else f"from {name}")

    def output(self, case, node, steps):
        return self.read(self.sql(case, replace(node, steps=steps)))

    def store(self, case, node, *, old_rows=False):
        """Build one node, or give None when its SQL does not run."""
        self.db.execute(f"drop table if exists {node.label}")
        try:
            sql = self.sql(case, node, old_rows=old_rows)
            self.db.execute(f"create table {node.label} as {sql}")
        except duckdb.Error:
            return None
        return self.read(f"from {node.label}")

    def build(self, case, *, old_rows=False):
        return {node.label: self.store(case, node, old_rows=old_rows) for node in case.nodes}
