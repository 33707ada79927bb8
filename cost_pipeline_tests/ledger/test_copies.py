"""An export loaded beside an altered copy of itself: the right bill or a refusal, never both."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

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
TWICE = "would count twice"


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
    "export dates": times(datetime.date, "export_time"),
    "dates and cents": then(times(datetime.date, *BOTH), CENTS),
    "local time and cents": then(times(lambda t: t - timedelta(hours=5), *BOTH), CENTS),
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
    [("cents", 1), ("cents", 30), ("detailed", 1), ("detailed", 150), ("dates and cents", 30)],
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
    with pytest.raises(InputError, match=TWICE):
        ledger.load_files(write(tmp_path, detailed=detailed, cut=copy_of(BILL, "dates and cents")))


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
    "by export time": [BY_EXPORT[at : at + 50] for at in range(0, len(BILL), 50)],
    "overlapping": [BY_EXPORT[:150], BY_EXPORT[90:]],
    "by usage time": [BILL[:121], BILL[121:]],
    "at random": [SHUFFLED[part::3] for part in range(3)],
    "capped, then whole": [SHUFFLED[:100], BILL],
}


@pytest.mark.parametrize("name", SPLITS)
def test_the_parts_of_one_bill_all_count(name, ledger, tmp_path):
    files = write(tmp_path, **{f"part{n}": rows for n, rows in enumerate(SPLITS[name])})
    ledger.load_files(files[:0:-1])
    ledger.load_files(files[:1])
    assert ask(ledger) == total(BILL)


def test_late_charges_of_the_same_amount_all_count(ledger, tmp_path):
    first = [row | {"invoice": {"month": "202603"}} for row in BILL]
    later = {"export_time": "2026-04-09 01:02", "invoice": {"month": "202604"}}
    again, once_more = [r | later for r in BILL], [BILL[0] | {"export_time": "2026-03-03 07:17"}]
    ledger.load_files(write(tmp_path, first=first, once_more=once_more, again=again))
    assert ask(ledger) == total([*first, *again, *once_more])


def late(rows, share=1, **changes):
    scaled = amounts(lambda x: round(x * share, 6))
    return [new | {"export_time": "2026-03-09 01:02"} | changes for r in rows for new in scaled(r)]


MIDNIGHTS = [row for row in BILL if "00:00:00" in row["usage_start_time"]]
STORAGE = BILL[::4]
# Rows of one batch can differ only in columns that are not kept, such as tags.
CHANCE = random.Random(4)
ALIKE = [late([r], CHANCE.uniform(0.9, 1), export_time=r["export_time"])[0] for r in BILL * 2]
CHANCE.shuffle(ALIKE)
LATER = {
    "credits": (BILL, late(STORAGE, 0, credits=[{"amount": -0.001}]), 0),
    "corrections at midnight": (BILL, late(MIDNIGHTS, -0.5), 0),
    "one product's charges again": (BILL, late(STORAGE), 0),
    "a charge again in halves": (BILL, late(BILL[1:2] * 2, 0.5), 0),
    "every charge again, after an overlap": (BILL, BILL[-5:] + late(BILL), 5),
    "other rows of the same batches": (ALIKE[:240], ALIKE[240:], 0),
    "the same, with an overlap": (ALIKE[:300], ALIKE[200:], 100),
}


@pytest.mark.parametrize("name", LATER)
def test_a_second_export_of_real_charges_is_no_copy(name, ledger, tmp_path):
    first, second, overlap = LATER[name]
    ledger.load_files(write(tmp_path, first=first, second=second))
    assert float(ask(ledger)) == pytest.approx(float(total(first + second[overlap:])), abs=1e-6)


def test_a_refused_repeat_of_the_whole_bill_counts_once_it_is_exported_with_it(ledger, tmp_path):
    first, again, both = write(tmp_path, first=BILL, again=late(BILL), both=BILL + late(BILL))
    ledger.load_files([first])
    with pytest.raises(InputError, match="export all their days as one file"):
        ledger.load_files([again])
    ledger.load_files([both])
    assert ask(ledger) == total(BILL + late(BILL))


def test_overlapping_exports_in_one_file_are_refused_but_equal_charges_are_not(ledger, tmp_path):
    repeated = BILL + STORAGE + SHUFFLED[:60]
    for rows in (BILL, BY_EXPORT):
        with pytest.raises(InputError, match=f"repeats every row.*{TWICE}"):
            ledger.load_files(write(tmp_path, joined=rows[:160] + rows[100:]))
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
