"""How long pricing and `diff` take, and whether `--execute` equals really built tables.

python benchmarks/diff.py [--quick]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from measure import COMMAND, timed

from cost_pipeline_tests.checkout.repository import commit, write
from cost_pipeline_tests.diff import store
from cost_pipeline_tests.pricing.harness import price, serving
from cost_pipeline_tests.pricing.shop import Model, by_day, since, when_incremental

LATENCY = 0.2
TIMED_DBT = """#!/bin/sh
date +%s.%N >> "$0.times"; "{dbt}" "$@"; status=$?; date +%s.%N >> "$0.times"; exit $status
"""


def pricing_latency(models, materialized):
    config = {"unique_key": "user_id", "partition_by": by_day("day")}
    recent = when_incremental(since("day", 3))
    base, head = (
        {
            f"m{n}": Model(
                f"select {columns}, {n} as n from {{{{ source('users') }}}} {recent}",
                materialized,
                config,
            )
            for n in range(models)
        }
        for columns in ("user_id, day", "user_id, day, bio")
    )
    with serving() as (warehouse, estimator):
        rows = "select 1 as user_id, current_date as day, repeat('x', 99) as bio"
        for table in ("raw.users", *(f"prod.{name}" for name in base)):
            warehouse.add_table(f"p.{table}", rows, partition_by="day")
        warehouse.latency = LATENCY
        began = time.perf_counter()
        cost = price(head, base=base, estimator=estimator).cost
        seconds = time.perf_counter() - began
    assert len(cost.nodes) == models and cost.monthly_delta > 0
    requests = len(warehouse.requests)
    in_turn = f"{requests} requests, which would take {requests * LATENCY:.0f} s in turn"
    title = f"Price {models} changed {materialized} models at 200 ms a request"
    return title, f"{seconds:.1f} s", in_turn


def overhead(folder, models):
    """One edit to the root of a tree of models, with nothing cached."""
    root, dbt = folder / "large", folder / "dbt"
    dbt.write_text(TIMED_DBT.format(dbt=store.DBT))
    dbt.chmod(0o755)
    files = {path: text for path, text in store.BASE.items() if path.count("/") < 2}
    files["transform/models/m0.sql"] = "select 1 as id, 2 as amount"
    for n in range(1, models):
        parent = f"{{{{ ref('m{(n - 1) // 3}') }}}}"
        files[f"transform/models/m{n}.sql"] = f"select id, amount + {n} as amount from {parent}"
    commit(root, files)
    write(root, {"transform/models/m0.sql": "select 1 as id, 3 as amount, 4 as tax"})
    seconds = timed(COMMAND, "diff", "--dbt", dbt, cwd=root).seconds
    times = list(map(float, dbt.with_suffix(".times").read_text().split()))
    compiling = sum(times[1::2]) - sum(times[::2])
    title = f"`diff` beyond its compiles, {models} models"
    return title, f"{seconds - compiling:.2f} s", f"the compiles took {compiling:.1f} s"


def agreement(folder):
    root = folder / "repo"
    store.make_repository(root)
    arguments = ("--dbt", store.DBT, "--execute", "--format", "json")
    done = timed(COMMAND, "diff", *arguments, cwd=root, exit_codes=(1,))
    base, head = store.built_tables(root)
    equal = figures = 0
    for entry in json.loads(done.output)["data"]:
        if (name := entry["name"]) in base | head:
            key = entry["row_changes"] and entry["row_changes"]["key"][0]
            expected = store.expected_figures(base.get(name), head.get(name), key)
            reported = store.reported_figures(entry)
            figures += len(expected | reported)
            equal += len(expected.items() & reported.items())
    return "`--execute` figures that equal built tables'", f"{equal} of {figures}", "dbt-duckdb"


def main(quick):
    print("| Measure | Result | Beside |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for measure in (
            lambda: pricing_latency(20 if quick else 200, "table"),
            lambda: pricing_latency(20 if quick else 200, "incremental"),
            lambda: overhead(Path(folder), 20 if quick else 500),
            lambda: agreement(Path(folder)),
        ):
            print(f"| {' | '.join(measure())} |", flush=True)


if __name__ == "__main__":
    main("--quick" in sys.argv)
