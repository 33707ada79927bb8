"""A synthetic dbt-duckdb repository with work in progress, and the figures of its built tables."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import duckdb

from cost_pipeline.checkout.dbt import DbtOptions, run_dbt
from cost_pipeline.checkout.git import Git
from cost_pipeline_tests.checkout.repository import commit, write

DBT = str(Path(sys.executable).with_name("dbt"))

BASE = {
    ".gitignore": "*.duckdb\nartifacts/\nlogs/\n",
    "transform/dbt_project.yml": "name: store\nprofile: store\ntarget-path: artifacts\n",
    "transform/profiles.yml": "store: {outputs: {default: {type: duckdb, path: dev.duckdb}}}",
    "transform/seeds/rates.csv": "currency,rate,since\nEUR,1.1,2024-01-01\nUSD,1,\n",
    "transform/models/raw_orders.sql": """{{ config(materialized='table') }}
        select n as id, ['paid', 'refunded', 'open', null][n % 4 + 1] as status,
            ['EUR', 'USD', 'GBP'][n % 3 + 1] as currency, n * 37 % 500 as cents
        from range({{ var('orders', 400) }}) t(n)""",
    "transform/models/cleaned.sql": """{{ config(materialized='ephemeral') }}
        select * from {{ ref('raw_orders') }} where id >= 10""",
    "transform/models/orders.sql": """
        select id, status, cents * rate as "in usd", {'code': currency} as paid_in
        from {{ ref('cleaned') }} left join {{ ref('rates') }} using (currency) -- may be null""",
    "transform/models/order_log.sql": """{{ config(materialized='incremental', unique_key='id') }}
        select id, status from {{ ref('orders') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
    "transform/models/archive.sql": """{{ config(materialized='incremental', full_refresh=false) }}
        select id, status from {{ ref('orders') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
    "transform/models/by_status.sql": """{{ config(materialized='table') }}
        with orders as (select * from {{ ref('orders') }})
        select status, count(*) as orders, sum("in usd") as usd from orders group by 1""",
    "transform/models/legacy.sql": "select 1 as one",
    "transform/models/schema.yml": """
        models:
          - {name: orders, columns: [{name: id, data_tests: [unique]}]}
          - {name: by_status, columns: [{name: status, data_tests: [unique]}]}""",
}


def edited(path, old, new):
    assert old in BASE[f"transform/{path}"]
    return {f"transform/{path}": BASE[f"transform/{path}"].replace(old, new)}


def make_repository(root):
    """Build the base, then leave committed, staged, unstaged, untracked and stashed work."""
    commit(root, BASE)
    build(root / "transform")
    git = Git(root)
    git.run("switch", "--create", "topic")
    commit(root, edited("models/cleaned.sql", "id >= 10", "id < 370"))
    git.run("switch", "main")
    commit(root, {"transform/models/someone_elses.sql": "select 1 as one"})
    git.run("switch", "topic")
    write(root, {"transform/models/legacy.sql": "select 2 as one"})
    git.run("stash")
    write(root, edited("seeds/rates.csv", "EUR,1.1", "GBP,1.25,2025-02-03\nEUR,1.2"))
    git.run("add", "--all")
    write(root, edited("models/orders.sql", "currency}", "currency, 'rates': [rate]}"))
    write(
        root,
        {"transform/models/big.sql": "select id from {{ ref('orders') }} where \"in usd\" > 300"},
    )
    write(root, {"transform/models/legacy.sql": None})


def build(project_dir):
    scratch = project_dir.parents[1] / f"{project_dir.parent.name}-target"
    run_dbt(["build", "--target-path", str(scratch)], project_dir, scratch, DbtOptions(DBT))


def built_tables(root):
    """Each side's tables as lists of rows, the head's from a real build in a copy."""
    copy = root.with_name("built")
    shutil.copytree(root, copy, ignore=shutil.ignore_patterns("*.duckdb", ".git", ".cost-pipeline"))
    build(copy / "transform")
    return [_tables(folder / "transform" / "dev.duckdb") for folder in (root, copy)]


def _tables(file):
    with duckdb.connect(file, read_only=True) as connection:
        names = [name for (name,) in connection.execute("show tables").fetchall()]
        return {name: connection.table(name).to_arrow_table().to_pylist() for name in names}


def expected_figures(base, head, key):
    """What a data diff should say of two lists of rows, worked out in Python."""
    figures = {}
    for side, rows in (("base", base), ("head", head)):
        figures[side, "rows"] = None if rows is None else len(rows)
        for column in rows[0] if rows else ():
            values = [row[column] for row in rows if row[column] is not None]
            figures[side, column, "nulls"] = len(rows) - len(values)
            figures[side, column, "distinct"] = len(set(map(repr, values)))
            if values and not isinstance(values[0], str | dict):
                figures[side, column, "sum"] = round(float(sum(values)), 6)
    if key:
        old, new = ({row[key]: row for row in rows} for rows in (base, head))
        differing = [
            [c for c in old[k] if not _same(old[k][c], new[k][c])] for k in old.keys() & new.keys()
        ]
        figures["added"], figures["removed"] = (
            len(new.keys() - old.keys()),
            len(old.keys() - new.keys()),
        )
        figures["changed"] = sum(map(bool, differing))
        figures |= {
            ("changed", c): n for c, n in Counter(c for row in differing for c in row).items()
        }
    return figures


def reported_figures(entry):
    """The same figures, from one entry of the JSON's `data`."""
    figures = {}
    for side in ("base", "head"):
        figures[side, "rows"] = entry[side]["rows"]
        for column, profile in entry[side]["columns"].items():
            figures |= {(side, column, name): profile[name] for name in ("nulls", "distinct")}
            if profile["sum"] is not None:
                figures[side, column, "sum"] = round(float(profile["sum"]), 6)
    if changes := entry["row_changes"]:
        figures |= {name: changes[name] for name in ("added", "removed", "changed")}
        figures |= {("changed", c): n for c, n in changes["changed_by_column"].items() if n}
    return figures


def _same(one, other):
    return round(one, 6) == round(other, 6) if type(one) is type(other) is float else one == other
