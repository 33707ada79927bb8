"""An export loaded beside an altered copy of itself: the right bill or a refusal, never both."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import groupby

import pyarrow as pa
import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.files.history import FilesHistory
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline_tests.ledger.rows import bill, event, job, price, statement, usage, write

START = datetime.fromisoformat("2026-03-02 00:00")
NOON = "2026-03-02 12:00"
TWICE = "count twice"


def synthetic_bill(hours=60):
    """Steady storage, and analysis that varies by team and is partly exported a day late."""
    chance, rows = random.Random(1), []
    for hour in range(hours):
        used = START + timedelta(hours=hour)
        soon, late = (f"{used + timedelta(hours=lag, seconds=1063)} UTC" for lag in (5, 29))
        rows.append(bill(str(used), 0.019358, 1.935754773, sku="Storage", export_time=soon))
        for team, exported in (("a", soon), ("b", soon), ("b", late)):
            tib, labels = chance.uniform(0.01, 3), [{"key": "team", "value": team}]
            amounts = round(6.25 * tib, 6), round(tib, 9)
            rows.append(bill(str(used), *amounts, labels=labels, export_time=exported))
    return rows


def amounts(change):
    def changed(row):
        quantity = change(row["usage"]["amount_in_pricing_units"])
        return [row | {"cost": change(row["cost"]), "usage": {"amount_in_pricing_units": quantity}}]

    return changed


def times(change, *names):
    return lambda row: [
        row | {name: str(change(datetime.fromisoformat(row[name][:19]))) for name in names}
    ]


def by_resource(row):
    shares = [1] if row["sku"]["description"] == "Storage" else [0.25, 0.25, 0.5]
    return [part for share in shares for part in amounts(lambda x, s=share: round(x * s, 6))(row)]


def then(first, second):
    return lambda row: [final for between in first(row) for final in second(between)]


BILL = synthetic_bill()
BOTH = ("usage_start_time", "export_time")
CENTS = amounts(lambda x: round(x, 2))
COPIES = {
    "cents": CENTS,
    "whole dollars": amounts(round),
    "three digits": amounts(lambda x: float(f"{x:.2E}")),
    "nearest minute": times(lambda t: t + timedelta(seconds=17), "export_time"),
    "dates and cents": then(times(lambda t: t.replace(hour=0, minute=0, second=0), *BOTH), CENTS),
    "local time and cents": then(times(lambda t: t - timedelta(hours=5), *BOTH), CENTS),
    "local time and whole dollars": then(
        times(lambda t: t + timedelta(hours=9), *BOTH), amounts(round)
    ),
    "exported later": times(lambda t: t + timedelta(days=30), "export_time"),
    "detailed": by_resource,
    "detailed, backfilled": then(by_resource, times(lambda _: "2026-04-01 03:04", "export_time")),
}


def copy_of(rows, name):
    return [changed for row in rows for changed in COPIES[name](row)]


def total(rows):
    return sum(Decimal(str(row["cost"])) for row in rows)


def ask(ledger, query="select sum(cost) from raw.bigquery_billing"):
    with ledger.connect() as connection:
        return connection.execute(query).fetchall()[0][0]


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "home", TABLES)


@pytest.mark.slow
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_refused_in_either_order_and_can_be_replaced(name, ledger, tmp_path):
    original, copy = write(tmp_path, original=BILL, copy=copy_of(BILL, name))
    with pytest.raises(InputError, match=rf"copy\.json and .*original\.json .*{TWICE}"):
        ledger.load_files([original, copy])
    ledger.load_files([copy])
    with pytest.raises(InputError, match=f"{TWICE}.*--replace-bill"):
        ledger.load_files([original])
    assert ask(ledger) == total(copy_of(BILL, name))
    ledger.load_files([original], replace_bill=True)
    assert ask(ledger) == total(BILL)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *(("cents", 1), ("cents", 30), ("detailed", 1), ("detailed", 150), ("dates and cents", 30)),
        *(("exported later", 1), ("exported later", 5), ("local time and cents", 5)),
    ],
)
def test_part_of_a_copy_is_refused(name, size, ledger, tmp_path):
    part = random.Random(2).sample(copy_of(BILL, name), size)
    if size == 1:
        part = copy_of(BILL[1:2], name)
    with pytest.raises(InputError, match=TWICE):
        ledger.load_files(write(tmp_path, original=BILL, part=part))


def test_a_sample_of_the_detailed_export_is_refused_though_it_shares_no_row(ledger, tmp_path):
    analysis = [row for row in copy_of(BILL, "detailed") if row["labels"]]
    with pytest.raises(InputError, match=TWICE):
        ledger.load_files(write(tmp_path, bill=BILL, part=random.Random(2).sample(analysis, 350)))


def test_the_standard_export_cut_to_dates_is_refused_beside_the_detailed_one(ledger, tmp_path):
    detailed = [row | {"resource": {"name": "job"}} for row in BILL]
    cut = [changed for row in BILL for changed in times(datetime.date, *BOTH)(row)]
    with pytest.raises(InputError, match=r"`export_time` holds .*not a whole time"):
        ledger.load_files(write(tmp_path, detailed=detailed, cut=cut))


def test_a_few_hours_in_another_time_zone_are_refused(ledger, tmp_path):
    hours = BILL[:48]
    with pytest.raises(InputError, match=TWICE):
        ledger.load_files(write(tmp_path, a=hours, b=copy_of(hours, "local time and cents")))


def test_a_stored_copy_is_not_replaced_by_a_part_of_the_bill(ledger, tmp_path):
    copy, part = write(tmp_path, copy=copy_of(BILL, "cents"), part=BILL[:8])
    ledger.load_files([copy])
    with pytest.raises(InputError, match="from 2026-03-02 to 2026-03-04"):
        ledger.load_files([part], replace_bill=True)


def test_a_pull_does_not_double_an_imported_copy(ledger, tmp_path):
    ledger.load_files(write(tmp_path / "bills", copy=copy_of(BILL, "cents")))
    with pytest.raises(InputError, match=TWICE):
        ledger.load_batches("bigquery_billing", pa.Table.from_pylist(BILL).to_batches(), scope="t")
    write(tmp_path / "bills", original=BILL)
    window = Window(date(2026, 3, 1), date(2026, 4, 1))
    with pytest.raises(InputError, match=TWICE):
        list(FilesHistory(tmp_path / "bills", ledger.home).read("bigquery_billing", "", window))


BY_EXPORT = sorted(BILL, key=lambda row: row["export_time"])
SHUFFLED = random.Random(3).sample(BILL, len(BILL))
SPLITS = {
    "by export day": [
        list(rows) for _, rows in groupby(BY_EXPORT, lambda r: r["export_time"][:10])
    ],
    "overlapping": [BY_EXPORT[:150], BY_EXPORT[90:]],
    "by usage time": [BILL[:120], BILL[120:]],
    "a missing day": [BILL[96:192], BILL[:96] + BILL[192:]],
    "by SKU": [BILL[::4], [row for row in BILL if row["labels"]]],
    "by project": [BILL, [row | {"project": {"id": "other"}} for row in BILL]],
    "capped, then whole": [SHUFFLED[:100], BILL],
}


@pytest.mark.parametrize("name", SPLITS)
def test_the_parts_of_one_bill_all_count(name, ledger, tmp_path):
    files = write(tmp_path, **{f"part{n}": rows for n, rows in enumerate(SPLITS[name])})
    ledger.load_files(files[:0:-1])
    ledger.load_files(files[:1])
    assert ask(ledger) == total(BILL) * (2 if name == "by project" else 1)


def test_late_charges_on_another_invoice_all_count(ledger, tmp_path):
    first = [row | {"invoice": {"month": "202603"}} for row in BILL]
    later = {"export_time": "2026-04-09 01:02", "invoice": {"month": "202604"}}
    again = [row | later for row in BILL]
    ledger.load_files(write(tmp_path, first=first, again=again))
    assert ask(ledger) == total(first + again)


def late(rows, share=1, **changes):
    scaled = amounts(lambda x: round(x * share, 6))
    return [new | {"export_time": "2026-03-09 01:02"} | changes for r in rows for new in scaled(r)]


MIDNIGHTS = [row for row in BILL if "00:00:00" in row["usage_start_time"]]
STORAGE = BILL[::4]
LATER = {
    "credits": (BILL, late(STORAGE, 0, credits=[{"amount": -0.001}]), 0),
    "corrections at midnight": (BILL, late(MIDNIGHTS, -0.5), 0),
    "late charges": (BILL, late(STORAGE, 0.7), 0),
    "every charge again, after an overlap": (BILL, BY_EXPORT[-5:] + late(BILL), 5),
}


@pytest.mark.parametrize("name", LATER)
def test_a_second_export_of_real_charges_is_no_copy(name, ledger, tmp_path):
    first, second, overlap = LATER[name]
    ledger.load_files(write(tmp_path, first=first, second=second))
    assert float(ask(ledger)) == pytest.approx(float(total(first + second[overlap:])), abs=1e-6)


DOUBTFUL = {
    "every charge again": (BILL, late(BILL)),
    "a charge again in halves": (BILL, late(BILL[:1] * 2, 0.5)),
    "cut at random": (SHUFFLED[::2], SHUFFLED[1::2]),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_overlap_is_refused_until_it_is_one_file(name, ledger, tmp_path):
    rows, more = DOUBTFUL[name]
    first, second, both = write(tmp_path, first=rows, second=more, both=rows + more)
    ledger.load_files([first])
    with pytest.raises(InputError, match="export all their days as one file"):
        ledger.load_files([second])
    ledger.load_files([both])
    assert ask(ledger) == total(rows + more)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_any_exports_that_are_cut_by_time_add_up_to_their_rows(seed, ledger, tmp_path):
    chance, parts = random.Random(seed), {}
    for number in range(5):
        column = chance.choice(BOTH)
        first, last = sorted(chance.sample([row[column] for row in BILL], 2))
        parts[f"part{number}"] = [row for row in BILL if first <= row[column] <= last]
    ledger.load_files(write(tmp_path, **parts))
    assert ask(ledger) == total(row for row in BILL if any(row in part for part in parts.values()))


def test_overlapping_exports_in_one_file_are_refused_but_equal_charges_are_not(ledger, tmp_path):
    repeated = BILL + STORAGE + BILL[3::4]
    for rows in (BILL, BY_EXPORT):
        with pytest.raises(InputError, match=f"repeats every row.*{TWICE}"):
            ledger.load_files(write(tmp_path, joined=rows[:108] + rows[100:]))
    ledger.load_files(write(tmp_path, real=repeated))
    assert ask(ledger) == total(repeated)


def test_equal_rows_in_the_shards_of_one_export_all_count(ledger, tmp_path):
    row = bill(NOON, 1)
    shards = write(tmp_path, **{"bill-000000000000": [row] * 2, "bill-000000000001": [row]})
    assert [ledger.load_files(shards)[0].rows_changed for _ in range(2)] == [3, 0]
    dated = write(tmp_path, **{"bill-202603021200": [row] * 3, "bill-202603031200": [row]})
    ledger.load_files(dated)
    assert ask(ledger) == 3


EXACT = {
    "jobs": [job("1", "2026-03-02 12:00:41.5", total_bytes_billed="1099511627776")],
    "usage": [usage(NOON, "4.1004", workspace_id="4062599694298316")],
    "prices": [price("0.074", since="2026-01-05 14:00")],
    "queries": [statement("1", NOON, 1, update_time="2026-03-02 12:00:59.7")],
    "events": [event("2026-03-02 12:00:41.5", 1)],
}
ROUGH = {
    "jobs": [job("1", "2026-03-02 12:00:42", total_bytes_billed="1.09951E+12")],
    "usage": [usage(NOON, "4.1", workspace_id="4062599694298310")],
    "prices": [price("0.07", since="2026-01-05")],
    "queries": [statement("1", NOON, 1, update_time="2026-03-02 12:01:00")],
    "events": [event(NOON, 1)],
}


@pytest.mark.parametrize("step", [1, -1])
def test_a_row_with_a_key_outlives_its_rounded_copy(step, ledger, tmp_path):
    for files in [write(tmp_path / "exact", **EXACT), write(tmp_path / "rough", **ROUGH)][::step]:
        ledger.load_files(files)
    for column, table, exact in (
        ("total_bytes_billed", "bigquery_jobs", 2**40),
        ("usage_quantity", "databricks_usage", Decimal("4.1004")),
        ("workspace_id", "databricks_usage", "4062599694298316"),
        ("effective_list_price", "databricks_prices", Decimal("0.074")),
        ("millisecond(update_time)", "databricks_queries", 59_700),
        ("millisecond(event_time)", "databricks_warehouse_events", 41_500),
    ):
        assert ask(ledger, f"select list({column}) from raw.{table}") == [exact]


def test_a_corrected_value_is_no_rounding(ledger, tmp_path):
    for quantity in ("4.1004", "6"):
        ledger.load_files(write(tmp_path, usage=[usage(NOON, quantity)]))
    assert ask(ledger, "select sum(usage_quantity) from raw.databricks_usage") == 6
