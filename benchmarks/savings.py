"""`savings` on a synthetic year of 10,000 nodes and 50,000 query patterns.

The marts are generated directly, in the shapes that a small real import publishes. Every node runs
daily, one in twenty of them four times; a pattern runs on one day in five.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import msgspec
from measure import COMMAND, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline.settings import Settings
from cost_pipeline.store.layout import marts_folder
from cost_pipeline.store.queries.marts import INDEX, open_marts, read_index, seal_of
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.savings.company import make_company

_WORKLOADS = """
    select n, n < {nodes} as is_node, if(is_node, 'shop', null) as project,
        if(not is_node, null, if(n % 3 = 0, 'model', 'test')) as node_type,
        node_type || '.shop.orders_by_region_' || n as node,
        coalesce(node, 'query:' || md5(n::varchar)) as workload, 'bigquery' as platform,
        if(n % 3 = 0, ['table', 'view', 'incremental'][n // 3 % 3 + 1], 'test') as materialized,
        if(is_node, if(n % 3 = 0, n // 6, n // 3), n % ({nodes} // 3 - 50)) * 3 as parent,
        if(node_type = 'model', 'p.marts.m' || n, null) as relation, 'team ' || n % 12 as team,
        if(is_node, 30 / (n + 20), 30 / (n - {nodes} + 20)) as level
    from range({nodes} * 6) as numbers(n)
"""
_COSTS = """
    select day::date as day, platform, 'p' as account, project, node, node_type, workload, team,
        if(is_node, 'production', null) as stage, 'USD' as currency, 'metered' as basis,
        if(is_node and n % 20 = 0, 4, 1) as statements, if(is_node, statements, 0) as builds,
        level * statements * (0.9 + hash(n, day) % 200 / 1000) as cost, parent, relation
    from range(date '2026-01-01', date '2027-01-01', interval 1 day) as days(day), workloads
    where is_node or hash(day, n) % 5 = 0
"""
_RUNS = """select * exclude (parent, relation, builds, statements, cost, range, team),
    cost / statements as cost, day + to_hours(range * 6) as started_at, started_at as ended_at"""
_MARTS = {
    "dim_nodes": """select project, node, node_type, materialized, relation, 'shop' as package,
        true as is_current, ['model.shop.orders_by_region_' || parent][:least(n, 1)] as parents
        from workloads where is_node""",
    "dim_workloads": "select platform, workload, workload as name, team from workloads",
    "dim_days": """select day, platform, currency, sum(cost) as cost, 'final' as status,
        true as has_history from costs group by all""",
    "fct_costs": "select * exclude (parent, relation) from costs",
    "fct_builds": f"{_RUNS} from costs, range(4) where range < builds",
    "fct_statement_costs": f"""{_RUNS}, hash(workload, started_at)::varchar as statement_id
        from costs, range(4) where range < statements""",
    "fct_reads": """select day, platform, account, workload, stage,
        'p.marts.m' || parent as relation from costs""",
    "fct_writes": """select day, platform, relation, project, node, workload, stage,
        [day::timestamp] as written_at from costs where relation is not null""",
}


def generate(home: Path, nodes: int) -> None:
    """Replace the published marts."""
    index = read_index(home)
    with open_marts(home) as marts:
        run = marts.connection.execute
        run(f"set memory_limit = '2GB'; set temp_directory = '{home / 'spill'}'")
        run(f"create table workloads as {_WORKLOADS.format(nodes=nodes)}")
        run(f"create table costs as from ({_COSTS}) order by day")
        for name, rows in _MARTS.items():
            file = marts_folder(home) / f"{name}.generated.parquet"
            columns = run(f"describe {name}").fetchall()
            given = {row[0] for row in run(f"describe {rows}").fetchall()}
            listed = (f"{c if c in given else 'null'}::{kind} as {c}" for c, kind, *_ in columns)
            run(f"copy (select {', '.join(listed)} from ({rows})) to '{file}'")
            index.files[name] = {"rest": file.name}
            index.seals[file.name] = seal_of(file)
    (marts_folder(home) / INDEX).write_bytes(msgspec.json.encode(index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", type=Path, help="Work in this new folder, and leave it.")
    options = parser.parse_args()
    nodes = 500 if options.quick else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        home = folder / "home"
        make_company().write(folder / "exports")
        import_files([folder / "exports"], Settings(home=home))
        # In a process of its own, or every later child would inherit its peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(generate, home, nodes).result()
        print(f"| A year of {nodes:,} nodes and {5 * nodes:,} patterns | Measured |\n|---|---|")
        for when in ("the first time", "again"):
            run = timed(COMMAND, "savings", home=home, cwd=home)
            used = f"{run.cpu_seconds:.2f} s of CPU, {run.peak_mb:.0f} MB"
            print(f"| `savings`, {when} | {run.seconds:.2f} s ({used}) |", flush=True)


if __name__ == "__main__":
    main()
