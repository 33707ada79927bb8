"""Charges that two exports tell of, and builds that two loads tell of, count once."""

from datetime import date

import pytest

from cost_pipeline.platforms.files.history import FilesHistory
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.rows import bill, comment, job, write

pytestmark = pytest.mark.slow

BACKFILLED = "2026-03-20 00:00"


def line(day, cost, resource=None, month="202603", **more):
    named = {"resource": {"name": resource}} if resource else {}
    return bill(f"2026-03-0{day} 12:00", cost, invoice={"month": month}, **named, **more)


STANDARD = [
    *(line(1, 10), line(1, 1, sku="Storage")),
    line(2, 20),
    line(3, 5),
    line(4, 40),
    *(line(6, 60, month=None), line(6, -6, month=None)),
]
DETAILED = [
    *(line(1, 1, sku="Storage"), line(1, 4, "a"), line(1, 6, "b")),
    *(line(2, 10, name, export_time=BACKFILLED) for name in "ab"),
    *(line(3, 5, "a"), line(3, 25, "b")),
    *(line(4, cost, "a", "202604", export_time="2026-04-02 00:00") for cost in (-40, 44)),
    line(5, 50, "a"),
    *(line(6, 60, "a"), line(6, -6, "a", "202604")),
]


def batch(node, day):
    end, labels = f"2026-{day} 12:00", {"dbt_invocation_id": node}
    return job(f"{node}-{day}", end, query=comment(f"model.a.{node}"), labels=labels)


@pytest.fixture(scope="module")
def marts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("once")
    settings = Settings(home=folder / "home")
    first = [batch("grows", "01-28"), batch("began_earlier", "02-22")]
    second = [batch("grows", "02-08"), batch("began_earlier", "02-14")]
    import_files(write(folder, first=first, standard=STANDARD), settings)
    import_files(write(folder, second=second, detailed=DETAILED), settings)
    with open_marts(settings.home) as marts:
        yield marts


def test_the_standard_and_the_detailed_export_are_one_bill(marts):
    days = read_costs(marts, "day", since=date(2026, 3, 1)).rows
    assert [row.cost for row in days] == [11, 20, 30, 44, 50, 54]


def test_a_pulled_folder_keeps_the_two_exports_apart(tmp_path):
    ledger = Ledger(tmp_path / "home", TABLES)
    ledger.load_files(write(tmp_path / "bills", standard=STANDARD, detailed=DETAILED))
    window = Window(date(2026, 1, 1), date(2026, 5, 1))
    rows = FilesHistory(tmp_path / "bills", ledger.home).read("bigquery_billing", "", window)
    pulled = ledger.load_batches("bigquery_billing", rows)
    assert (pulled.rows_read, pulled.rows_changed) == (len(STANDARD + DETAILED), 0)


def test_a_long_build_is_one_build_on_its_first_day(marts):
    builds = "select node, day::varchar, statements, cost from fct_builds order by day"
    assert marts.connection.execute(builds).fetchall() == [
        ("model.a.grows", "2026-01-28", 2, 12.5),
        ("model.a.began_earlier", "2026-02-14", 2, 12.5),
    ]
    assert [row.builds for row in read_costs(marts, "month").rows] == [1, 1, 0]
