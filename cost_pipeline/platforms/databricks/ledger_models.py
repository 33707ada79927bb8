"""Compiles `dbt_project/` to Spark SQL, for one schema.

dbt-databricks cannot be installed beside dagster-databricks, so our own dbt compiles the models
with their Spark spellings, and the Statement Execution API runs them.
"""

import graphlib
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from cost_pipeline.store.ledger.dbt import ledger_dbt
from cost_pipeline.store.ledger.dbt_project import platform_facts

_PROFILE = {"target": "spark", "outputs": {"spark": {"type": "duckdb", "path": ":memory:"}}}
_RELATION = re.compile(r'"memory"\."(main|raw)"\."(\w+)"')
_FIRST_DAY = "date '1900-01-01'"  # see macros/by_day.sql


@dataclass(frozen=True)
class Model:
    name: str
    materialized: str
    """`view`, `table`, `by_day`, or `test` for a query that must give no rows."""
    sql: str

    def since(self, day: date) -> str:
        return self.sql.replace(_FIRST_DAY, f"date '{day}'")


@dataclass(frozen=True)
class Compiled:
    models: tuple[Model, ...]
    """Parents first."""
    sources: frozenset[str]
    """The `raw` tables that they read. In the schema, each name has the prefix `raw_`."""
    seeds: dict[str, Path]


def compile_marts(home: Path, marts: Iterable[str], schema: str) -> Compiled:
    # Another warehouse's rows are not here, and its models need not be Spark SQL.
    others = (n for n, facts in platform_facts().items() if "charges" in facts["shapes"])
    dbt = ledger_dbt(home, left_out=tuple(name for name in others if name != "databricks"))
    with tempfile.TemporaryDirectory(dir=dbt.profiles_dir) as scratch:
        folder = Path(scratch)
        (folder / "profiles.yml").write_text(json.dumps({"cost_pipeline": _PROFILE}))
        replace(dbt, profiles_dir=folder, target_path=folder).run(
            *("compile", "--vars", "{dialect: spark}", "--exclude", "test_type:generic"),
            *("test_type:unit", "config.severity:warn", "--select", *(f"+{m}" for m in marts)),
        )
        nodes = json.loads((folder / "manifest.json").read_bytes())["nodes"]

    parents = {key: node["depends_on"].get("nodes", ()) for key, node in nodes.items()}
    ordered = [
        nodes[key] for key in graphlib.TopologicalSorter(parents).static_order() if key in nodes
    ]
    compiled = [
        node
        for node in ordered
        if node.get("compiled_code") and node["config"]["materialized"] != "ephemeral"
    ]

    def relation(found: re.Match[str]) -> str:
        return f"{schema}.{'raw_' if found[1] == 'raw' else ''}{found[2]}"

    read = {found for node in compiled for found in _RELATION.findall(node["compiled_code"])}
    return Compiled(
        tuple(
            Model(
                n["name"], n["config"]["materialized"], _RELATION.sub(relation, n["compiled_code"])
            )
            for n in compiled
        ),
        frozenset(name for place, name in read if place == "raw"),
        {
            node["name"]: dbt.project_dir / node["original_file_path"]
            for node in ordered
            if node["resource_type"] == "seed"
        },
    )
