"""Jobs exported without `reservation_id` are not taken to be on demand."""

import csv
from datetime import date
from decimal import Decimal

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.notices import ledger_notices
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.rows import bill, job, write
from cost_pipeline_tests.ledger.scenes import EDITION

pytestmark = pytest.mark.slow

ATTRIBUTION = "Analysis Slots Attribution"
CASES = {
    # The job reads 2 TiB in 10 slot hours. Slots cost 0.05 an hour, and a TiB costs 5.
    "only slots are billed": ("csv", {}, ["slots"], "0.5"),
    "only slots are billed, in JSON": ("json", {}, ["slots"], "0.5"),
    "the slots are another project's": ("json", {}, ["slots", "theirs"], "12.5"),
    "the slots are this project's": ("csv", {}, ["slots", "ours"], "0.5"),
    "only bytes are billed": ("csv", {}, ["all bytes"], "10"),
    "the billed bytes cover the job": ("csv", {}, ["slots", "all bytes"], "10"),
    "the project pays both ways": ("csv", {}, ["slots", "some bytes"], None),
    "the job has an edition": ("json", {"edition": "STANDARD"}, ["slots", "all bytes"], "0.5"),
    "an edition and no bill": ("json", {"edition": "STANDARD"}, [], "0.4"),
    "no bill": ("csv", {}, [], None),
    "no bill, and JSON leaves out nulls": ("json", {}, [], "12.5"),
    "the column is there, and empty": ("full", {"reservation_id": ""}, ["slots"], "12.5"),
}
DAYS = {name: date(2026, 3, number) for number, name in enumerate(CASES, start=1)}


def line(at, kind):
    return {
        "slots": bill(at, 5, 100, sku=EDITION, project="admin"),
        "ours": bill(at, 0, 10, sku=ATTRIBUTION),
        "theirs": bill(at, 0, 10, sku=ATTRIBUTION, project="tenant"),
        "all bytes": bill(at, 10, 2),
        "some bytes": bill(at, 5, 1),
    }[kind]


@pytest.fixture(scope="module")
def marts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slots")
    jobs, bills = {"csv": [], "full": [], "json": []}, []
    for name, (export, more, billed, _) in CASES.items():
        at = f"{DAYS[name]} 20:00"
        jobs[export].append(job(name, at, 2, total_slot_ms=36_000_000, **more))
        bills += [line(at, kind) for kind in billed]
    write(folder / "in", jobs=jobs.pop("json"), bills=bills)
    for export, rows in jobs.items():
        with (folder / "in" / f"{export}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    import_files([folder / "in"], Settings(home=folder / "home"))
    with open_marts(folder / "home") as marts:
        yield marts


@pytest.mark.parametrize("name", CASES)
def test_the_edition_or_the_bill_decides(marts, name):
    [row] = marts.rows("select cost, gap from fct_statement_costs where statement_id = ?", [name])
    cost = CASES[name][-1]
    assert row == {"cost": cost and Decimal(cost), "gap": None if cost else "no_reservation_id"}


def test_such_slots_count_as_used(marts):
    day = DAYS["the slots are this project's"]
    split = {row.key: float(row.cost) for row in read_costs(marts, "basis", day, day).rows}
    assert split == {"allocated": 0.5, "idle": 4.5, "unattributed": 0}


@pytest.mark.parametrize(("name", "total"), [("the project pays both ways", 10), ("no bill", None)])
def test_an_undecided_job_is_unknown_and_a_notice_names_the_column(marts, name, total):
    day = DAYS[name]
    [row] = read_costs(marts, "day", day, day).rows
    assert (row.cost, row.incomplete) == (total, total is None)
    assert any("`reservation_id`" in notice.message for notice in ledger_notices(marts, day, day))
