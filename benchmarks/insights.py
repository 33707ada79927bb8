"""`why`, `savings` and the dashboard on a synthetic year of 10,000 nodes and 50,000 queries.

The marts are generated directly, in the shapes and files that a small real import publishes.
"""

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measure import COMMAND, timed
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline_tests.insights.made_marts import replace_marts
from cost_pipeline_tests.insights.shop import make_shop

_NODES = """
    select 'shop' as project, if(n % 3 = 0, 'model', 'test') as node_type,
        'orders_by_region_and_channel_' || n as name, node_type || '.shop.' || name as node,
        if(n % 3 = 0, ['table', 'view', 'incremental'][n // 3 % 3 + 1], 'test') as materialized,
        ['model.shop.orders_by_region_and_channel_' || n // 6 * 3] as parents, 'shop' as package,
        'models/m' || n || '.sql' as path, 'main.marts.m' || n as relation,
        'team ' || n % 12 as team, true as is_current, n
    from range({nodes}) as numbers(n)
"""
# A tenth of the query patterns run every day, and each of the others about once a week.
_COSTS = """
    with days as (
        select day::date as day
        from range(date '2026-01-01', date '2027-01-01', interval 1 day) as t(day)
    ), used as (
        select day, n, 'databricks' as platform, 'SQL' as product, 'dbt' as client, project, name,
            node as workload, node, node_type, team, 'warehouse ' || n % 4 as resource, job,
            'allocated' as basis, stage, stage as target, runs, runs as builds, 'dbt' as principal
        from days, nodes, (
            values ('production', 'main', 1, 2), ('production', 'frequent', 10, 6),
                ('ci', 'ci', 2, 1)
        ) as jobs(stage, job, every, runs)
        where n % every = 0 and (stage = 'production' or hash(n, day) % 5 = 0)
        union all by name
        select day, n, 'bigquery' as platform, 'analysis' as product, 'Looker' as client,
            'query:' || sha256(n::varchar) as workload, 'team ' || n % 12 as team, 3 as runs,
            'Looker query on marts.m' || n as name, 'metered' as basis, 0 as builds,
            'reader ' || n % 300 as principal
        from days, range({queries}) as numbers(n) where n < {queries} / 10 or hash(n, day) % 7 = 0
    )
    select * exclude (n), runs as statements, product as sku, null as size,
        30 / (n + 20) * runs * (0.8 + hash(n, day, job) % 1000003 / 1000003 * 0.4)
            * if(n = 30 and day > date '2026-12-15' or n = 40 and day = date '2026-12-20', 20, 1)
            as cost,
        cost / 0.7 as quantity, (cost * 1e11)::bigint as bytes, (cost * 1e5)::bigint as usage_ms
    from used
"""
_MARTS = {
    "dim_nodes": "select * exclude (n) from nodes",
    "fct_builds": """select day, platform, project, node, node_type, workload, team, stage, target,
        job, resource, basis, 'USD' as currency, cost / builds as cost, false as is_failed,
        day::timestamp as started_at, 100 as rows_written
        from costs, range(6) where range < builds and day > date '2026-10-01'""",
    "fct_reads": """select day, platform, '1' as account, node as reader_node, workload, stage,
        'main.marts.m' || hash(workload) % 1000 * 3 as relation from costs""",
}
_FILTER = """async ([selector, value]) => {
    const began = performance.now(), control = document.querySelector(selector);
    control.value = value;
    for (const name of ["input", "change"]) control.dispatchEvent(new Event(name));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""


def generate(home: Path, nodes: int) -> int:
    """Replace the published marts. Returns how many rows of cost they hold."""

    def define_costs(connection) -> None:
        connection.execute(
            f"set memory_limit = '2GB'; set temp_directory = '{home / 'spill'}';"
            f"create table nodes as {_NODES.format(nodes=nodes)};"
            f"create view costs as {_COSTS.format(queries=5 * nodes)}"
        )

    replace_marts(home, define_costs, **_MARTS)
    with open_marts(home) as marts:
        return marts.rows("select count(*) as rows from fct_costs")[0]["rows"]


def browse(file: Path, chromium: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        print(f"| The page opens | {page.evaluate('performance.now()') / 1000:.2f} s |")
        for view, control, value in (
            ("Explore", "#by", "team"),
            ("Explore", "[name=node_type]", "test"),
            ("Workloads", "[name=node_type]", ""),
            ("Workloads", "#search", "channel_1"),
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
            rows = pool.submit(generate, home, nodes).result()
        size = f"{nodes:,} nodes and {5 * nodes:,} query patterns, {rows:,} rows"
        print(f"| A year of {size} | Measured |\n|---|---|")
        for command in ("costs", "why", "savings", "report"):
            run = timed(COMMAND, command, home=home, cwd=home)
            used = f"{run.cpu_seconds:.2f} s of CPU, {run.peak_mb:.0f} MB"
            print(f"| `{command}` | {run.seconds:.2f} s ({used}) |", flush=True)
        print(f"| The page's size | {(home / 'report.html').stat().st_size / 1e6:.1f} MB |")
        if chromium := shutil.which("chromium"):
            browse(home / "report.html", chromium)


if __name__ == "__main__":
    main()
