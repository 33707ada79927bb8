"""`why`, `savings` and the dashboard on a synthetic year of 10,000 nodes.

The marts are generated directly, in the shapes that a small real import publishes.
"""

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import msgspec
from measure import COMMAND, timed
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline.store.layout import marts_folder
from cost_pipeline.store.queries.marts import INDEX, open_marts, read_index
from cost_pipeline_tests.insights.shop import make_shop

_NODES = """
    select 'shop' as project, if(n % 3 = 0, 'model', 'test') as node_type, n,
        node_type || '.shop.orders_by_region_and_channel_' || n as node, 'shop' as package,
        if(n % 3 = 0, ['table', 'view', 'incremental'][n // 3 % 3 + 1], 'test') as materialized,
        ['model.shop.orders_by_region_and_channel_' || n // 6 * 3] as parents,
        'models/m' || n || '.sql' as path, 'main.marts.m' || n as relation,
        'team ' || n % 12 as group_name, true as is_current, 30 / (n + 20) as level
    from range({nodes}) as numbers(n)
"""
_COSTS = """
    select day::date as day, 'databricks' as platform, 'SQL' as product, 'dbt' as client,
        'warehouse ' || n % 4 as resource, project, node, node_type, target, job, 'USD' as currency,
        'allocated' as basis, false as is_estimate, runs as builds, runs as statements,
        hash(n, day, job) % 1000003 / 1000003 as chance,
        level * runs * (0.8 + 0.4 * chance) * if(n = 30 and day > date '2026-12-15', 9, 1) as cost,
        cost / 0.7 as quantity, 0 as failed_cost
    from range(date '2026-01-01', date '2027-01-01', interval 1 day) as days(day), nodes,
        (values ('prod', 'main', 1, 2), ('prod', 'frequent', 10, 6), ('ci', 'ci', 2, 1))
            as jobs(target, job, every, runs)
    where n % every = 0 and (target = 'prod' or chance < 0.2)
"""
_MARTS = {
    "dim_nodes": "select * exclude (n, level) from nodes",
    "fct_costs": "from costs",
    "fct_builds": """select * exclude (builds, quantity, failed_cost, range), false as is_failed,
        day::timestamp as started_at, 100 as rows_written
        from costs, range(6) where range < builds""",
    "dim_days": """select day, platform, currency, sum(cost) as cost, 'final' as status,
        true as has_history from costs group by all""",
    "fct_reads": """select day, platform, '1' as account, 'main.marts.m' || node[-3:] as relation,
        node as reader_node from costs""",
}
_FILTER = """async ([selector, value]) => {
    const began = performance.now(), control = document.querySelector(selector);
    control.value = value;
    for (const name of ["input", "change"]) control.dispatchEvent(new Event(name));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""


def generate(home: Path, nodes: int) -> int:
    """Replace the published marts. Returns how many statements they stand for."""
    index = read_index(home)
    with open_marts(home) as marts:
        run = marts.connection.execute
        run(f"attach '{home / 'generated.duckdb'}' as disk; set memory_limit = '2GB'")
        run(f"set temp_directory = '{home / 'spill'}'")
        run(f"create table nodes as {_NODES.format(nodes=nodes)}")
        run(f"create view costs as select * exclude (chance) from ({_COSTS})")
        for name, rows in _MARTS.items():
            file = marts_folder(home) / f"{name}.generated.parquet"
            run(f"create or replace table disk.made as from {name} limit 0")
            run(f"insert into disk.made by name {rows}")
            run(f"copy (from disk.made order by 1) to '{file}'")
            index.files[name] = {"rest": file.name}
        [(statements,)] = run("select sum(statements) from costs").fetchall()
    (marts_folder(home) / INDEX).write_bytes(msgspec.json.encode(index))
    return statements


def browse(file: Path, chromium: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        print(f"| The page opens | {page.evaluate('performance.now()') / 1000:.2f} s |")
        for view, control, value in (
            ("Explore", "#by", "team"),
            ("Explore", "[name=node_type]", "test"),
            ("Nodes", "[name=node_type]", ""),
            ("Nodes", "#search", "channel_1"),
        ):
            page.click(f"nav >> text={view}")
            page.wait_for_timeout(500)
            took = page.evaluate(_FILTER, [control, value])
            print(f"| {view}: set `{control}` to `{value or 'All'}` | {took:.0f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", type=Path, help="Work in this new folder, and leave it.")
    options = parser.parse_args()
    nodes = 500 if options.quick else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        home = make_shop(options.keep or Path(scratch)).settings.home
        # In a process of its own, or every later child would inherit its peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            statements = pool.submit(generate, home, nodes).result()
        print(f"| A year of {nodes:,} nodes, {statements:,} statements | Measured |\n|---|---|")
        for command in ("costs", "why", "savings", "report"):
            run = timed(COMMAND, command, home=home, cwd=home)
            used = f"{run.cpu_seconds:.2f} s of CPU, {run.peak_mb:.0f} MB"
            print(f"| `{command}` | {run.seconds:.2f} s ({used}) |", flush=True)
        print(f"| The page's size | {(home / 'report.html').stat().st_size / 1e6:.1f} MB |")
        if chromium := shutil.which("chromium"):
            browse(home / "report.html", chromium)


if __name__ == "__main__":
    main()
