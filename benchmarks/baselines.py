"""The state file's size after many merges of a synthetic project.

Each model has 30 columns, two tests and about 2 kB of SQL with random names, which compresses worse
than real SQL. A merge edits five models, every twentieth edits 300, and each brings new row counts
for every table.

Usage: python benchmarks/baselines.py [--quick]
"""

import random
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cost_pipeline.manifest.project import CatalogEntry, Column, Node, Project, Relation
from cost_pipeline.store.state.records import Merge
from cost_pipeline.store.state.state_file import State, state_database


def model(number, rng):
    names = [f"column_{rng.getrandbits(48):x}" for _ in range(30)]
    sql = "select " + ", ".join(f"coalesce(upstream.{name}, 0) as {name}" for name in names)
    return Node(
        unique_id=f"model.big.m{number}",
        resource_type="model",
        name=f"m{number}",
        relation=Relation("db", "analytics", f"m{number}"),
        parents=(f"model.big.m{number // 2}",),
        raw_code=f"{sql} from {{{{ ref('m{number // 2}') }}}} as upstream",
        compiled_code=f"{sql} from db.analytics.m{number // 2} as upstream",
        catalog=CatalogEntry(tuple(Column(name, "INT64") for name in names)),
    )


def grown(node, rng):
    catalog = replace(node.catalog, rows=rng.getrandbits(28), bytes=rng.getrandbits(36))
    return replace(node, catalog=catalog)


def main():
    size, merges = (200, 50) if "--quick" in sys.argv else (2000, 1000)
    rng = random.Random(0)
    models = [model(number, rng) for number in range(size)]
    tests = [
        Node(f"test.big.t{n}", "test", f"t{n}", compiled_code=f"select id from m{n // 2} limit 1")
        for n in range(2 * size)
    ]
    with tempfile.TemporaryDirectory() as folder:
        state, start = State(Path(folder)), datetime(2026, 1, 1, tzinfo=UTC)
        for number in range(merges):
            edited = rng.sample(range(size), min(size, 5 if number % 20 else 300))
            for index in edited:
                models[index] = model(index, rng)
            nodes = [*(grown(node, rng) for node in models), *tests]
            project = Project("big", "bigquery", {node.unique_id: node for node in nodes})
            at = start + timedelta(hours=number)
            changed = dict.fromkeys((models[index].unique_id for index in edited), "modified")
            merge = Merge(
                project="big", commit=str(number), merged_at=at, stored_at=at, changed=changed
            )
            started = time.perf_counter()
            state.save_merge(merge, project)
            saving = time.perf_counter() - started
        started = time.perf_counter()
        assert state.baseline("big", merge.commit) == project
        loading = time.perf_counter() - started
        stored = state_database(state.home).path.stat().st_size
    whole = len(msgspec.json.encode(project)) * merges
    print("| Models | Merges | State file | As whole JSON copies | Last save | Last load |")
    print("|---|---|---|---|---|---|")
    print(
        f"| {size:,} | {merges:,} | {stored / 1e6:,.0f} MB | {whole / 1e6:,.0f} MB "
        f"| {saving:.2f} s | {loading:.2f} s |"
    )


if __name__ == "__main__":
    main()
