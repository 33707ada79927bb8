"""CI often builds with `--empty` or `--sample`, which dbt writes into the compiled SQL."""

import subprocess
import sys
from pathlib import Path

import pytest

from cost_pipeline.manifest.compiled_sql import without_row_limits
from cost_pipeline.manifest.load import load_project

pytestmark = pytest.mark.slow

FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop",
    "profiles.yml": "shop: {target: a, outputs: {a: {type: duckdb, path: a.duckdb}}}",
    "models/orders.sql": "{{ config(event_time='made') }} select 1 as id, now() as made",
    "models/recent.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('orders') }}",
    "models/both.sql": "with a as (select * from {{ ref('recent') }})\n"
    "select id from a union all select id from {{ ref('orders') }}",
}


def test_real_dbts_wrappers_are_undone(tmp_path):
    def run(name, *arguments):
        dbt = [Path(sys.executable).with_name("dbt"), *arguments, "--target-path", name]
        subprocess.run(dbt, cwd=tmp_path, capture_output=True, check=False)
        return (tmp_path / name / "manifest.json").read_text(), load_project(tmp_path / name).nodes

    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    _, whole = run("whole", "compile")
    written, limited = run("limited", "run", "--empty", "--sample", "3 days")
    assert "where false limit 0) where made >= '" in written
    assert whole["model.shop.both"].inlined
    assert limited == whole


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('(select * from "a"."b" where false limit 0) _dbt_limit_subq_b', '"a"."b"'),
        (
            "(select * from `a-1`.`b` where cast(t as timestamp) >= '2026-01-01 00:00:00+00:00' "
            "and cast(t as timestamp) < '2026-01-02 10:00:00.5+00:00') x",
            "`a-1`.`b` x",
        ),
        ("(select * from b where t >= '2026-01-01' and t < '2026-02-01')", None),
    ],
    ids=["postgres", "bigquery", "a macro's own filter"],
)
def test_other_adapters_wrappers(sql, expected):
    assert without_row_limits(sql, "{{ something() }}") == (expected or sql)


def test_a_limit_that_the_model_writes_itself_stays():
    sql = "select * from (select * from b where false limit 0)"
    assert without_row_limits(sql, sql) == sql
