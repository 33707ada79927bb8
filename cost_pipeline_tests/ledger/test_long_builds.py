"""A build that lasts for days counts once, and an update redoes only the days that it changes."""

import random
from datetime import date, timedelta

import pytest

from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger import changed_days as changes
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.marts import open_marts, read_index
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.history import snapshot
from cost_pipeline_tests.ledger.rows import comment, job, manifest, price, statement, usage, write

pytestmark = pytest.mark.slow

NODES = [f"model.shop.m{number}" for number in range(6)]


def day(number):
    return date(2026, 1, 1) + timedelta(number)


def batch(run, at):
    labels = {"dbt_invocation_id": run}
    return job(f"{run}-{at}", at, query=comment(NODES[0]), labels=labels)


def random_statement(rng, number, on, version):
    """Sessions and invocations of any length, some of their statements redacted."""
    node, run = rng.choice(NODES), f"{rng.randrange(3)}-{on // rng.choice([2, 5, 60])}"
    return statement(
        f"s{number}",
        f"{day(on)} 23:50",
        rng.choice([5, 20]),
        text=rng.choice([comment(node, invocation_id=f"run-{run}"), "<REDACTED>"]),
        session_id=f"session-{run}",
        query_tags={"@@dbt_model_name": node.split(".")[-1]},
        update_time=str(day(100 + version)),
    )


@pytest.fixture(scope="module")
def ledgers(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("long"), random.Random(3)
    days = [rng.randrange(60) for _ in range(400)]
    first = write(
        folder / "first",
        statements=[random_statement(rng, number, on, 0) for number, on in enumerate(days)],
        usage=[usage(f"{day(n)} {hour}", 9) for n in range(61) for hour in ("00:00", "23:00")],
        prices=[price(1)],
        nodes=manifest("shop", "duckdb", *NODES),
        jobs=[batch("year", f"{day(n)} 12:00") for n in range(-300, 0, 7)]
        + [batch("evening", f"{day(n)} 12:00") for n in (-200, -199)],
    )
    second = write(
        folder / "second",
        # Each replaces a statement, which may leave one build and join another.
        statements=[
            random_statement(rng, number, on, 1)
            for number, on in enumerate(days)
            if on in (2, 17, 33)
        ],
        prices=[price(2, since=f"{day(55)} 00:00")],
        jobs=[batch("year", f"{day(0)} 12:00"), batch("evening", f"{day(-197)} 03:00")],
    )
    stepwise, at_once = Settings(home=folder / "stepwise"), Settings(home=folder / "at_once")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_BRIDGED_ROWS", 0)
        import_files(first, stepwise)
        before = read_index(stepwise.home).files["fct_costs"]
        import_files(second, stepwise)
    import_files([*first, *second], at_once)
    return stepwise.home, at_once.home, before


def test_an_update_equals_a_rebuild(ledgers):
    stepwise, at_once, _ = ledgers
    assert snapshot(stepwise) == snapshot(at_once)


def test_every_statement_is_in_one_build(ledgers):
    with open_marts(ledgers[0]) as marts:
        builds, statements, long_builds = (
            marts.connection.execute(sql).fetchall()
            for sql in (
                "select sum(statements), sum(cost) from fct_builds",
                "select count(*), sum(cost) from fct_statement_costs",
                "select invocation_id, day, statements from fct_builds "
                "where platform = 'bigquery' order by day",
            )
        )
    assert builds == statements
    assert long_builds == [("year", day(-300), 44), ("evening", day(-200), 3)]


def test_the_middle_of_a_long_build_is_not_redone(ledgers):
    stepwise, _, before = ledgers
    after = read_index(stepwise).files["fct_costs"]
    rewritten = {month for month in before if before[month] != after[month] and month < "2025-12"}
    assert rewritten == {"2025-03", "2025-06"}


def test_windows_are_bounded_and_bridge_only_small_gaps(tmp_path):
    rows = [1_000_000] * 4 + [10, 10, 10, 60_000, 10]
    with Ledger(tmp_path, TABLES).connect() as connection:
        connection.executemany(
            "insert into raw.days values (?, ?, ?)",
            [(day(n), count, n not in (5, 7)) for n, count in enumerate(rows)],
        )
        changes.define_windows(connection)
        windows = connection.execute("from changed_windows order by 1").fetchall()
    assert windows == [(day(a), day(b)) for a, b in [(0, 1), (2, 2), (3, 6), (8, 8)]]
