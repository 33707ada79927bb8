"""`diff` on a real repository, with real dbt on DuckDB."""

import json
from collections import Counter

import pytest

from cost_pipeline_tests.checkout.repository import fingerprint, write
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.diff.store import (
    DBT,
    built_tables,
    expected_figures,
    make_repository,
    reported_figures,
)

pytestmark = pytest.mark.slow


def diff(root, *arguments):
    home = {"COST_PIPELINE_HOME": str(root.with_name("home"))}
    return run_cli("diff", "--dbt", DBT, *arguments, cwd=root, env=home)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("diff") / "repo"
    make_repository(root)
    return root


@pytest.fixture(scope="module")
def result(root):
    before = fingerprint(root)
    done = diff(root, "--execute", "--column", "status", "--max-values", "2", "--format", "json")
    assert done.returncode != 3, done.stderr
    assert fingerprint(root) == before
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def tables(root):
    return built_tables(root)


def entry(result, part, name):
    return next(each for each in result[part] if each["node"] == f"model.store.{name}")


def test_all_local_work_is_compared_with_the_merge_base(result):
    kinds = {change["node"].split(".")[2]: change["kind"] for change in result["changes"]}
    expected = {
        "cleaned": "modified",
        "rates": "modified",
        "orders": "modified",
        "big": "added",
        "legacy": "removed",
    }
    assert expected.items() <= kinds.items()
    assert "someone_elses" not in kinds


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("orders", "id"),
        ("order_log", "id"),
        ("by_status", "status"),
        ("archive", None),
        ("big", None),
        ("legacy", None),
    ],
)
def test_figures_equal_those_of_built_tables(result, tables, model, key):
    base, head = (side.get(model) for side in tables)
    assert reported_figures(entry(result, "data", model)) == expected_figures(base, head, key)


def test_value_counts_are_limited(result, tables):
    base, head = (Counter(row["status"] for row in side["orders"]) for side in tables)
    [counts] = entry(result, "data", "orders")["value_counts"]
    assert (len(counts["values"]), counts["left_out"]) == (2, 2)
    assert all(
        (v["base"], v["head"]) == (base[v["value"]], head[v["value"]]) for v in counts["values"]
    )


def test_the_schema_diff_reaches_nested_fields_and_modes(result):
    changes = entry(result, "schemas", "orders")["changes"]
    assert changes == [{"path": "paid_in.rates", "base": None, "head": "DOUBLE REPEATED"}]


def test_a_failed_compile_names_its_side_and_leaves_nothing(root, result):
    write(root, {"transform/models/broken.sql": "select * from {{ ref('nowhere') }}"})
    before = fingerprint(root)
    done = diff(root, "--format", "json")
    assert fingerprint(root) == before
    write(root, {"transform/models/broken.sql": None})
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "error")
    assert "Cannot compile the working tree" in done.stderr
    assert "nowhere" in done.stderr


def test_sql_that_the_engine_rejects_blocks_and_the_data_comes_first(root, result):
    files = {"transform/models/odd.sql": "select jaccard(1, 2, 3) as n"}
    write(root, files)
    done = diff(root, "--execute", "--select", "odd", "--select", "orders")
    write(root, dict.fromkeys(files))
    assert done.returncode == 1, done.stdout + done.stderr
    assert done.stdout.startswith("Blocked: data differs in 1 of 1 model (`orders` 390 → 370 rows)")
    assert done.stdout.index("Data of orders") < done.stdout.index(
        "`odd` will fail. DuckDB rejected"
    )
