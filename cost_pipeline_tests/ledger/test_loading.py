"""Files as consoles and command lines export them, and what happens to bad ones."""

import csv
import gzip
import io
import json
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cost_pipeline.errors import InputError, ServiceError
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ingest.exports import find_exports
from cost_pipeline.store.ingest.synthetic import mark_synthetic
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline_tests.ledger.rows import bill, comment, job, price, statement, usage, write

NOON = "2026-03-02 12:00"
TABLE = {"project_id": "p", "dataset_id": "d", "table_id": "t"}
SAMPLES = {
    "bigquery_jobs": [
        job(
            "1",
            NOON,
            query=f'{comment("model.a.b")}\nselect "é;",\n1',
            labels={"a": "b"},
            reservation_id="a:US.b",
            error_result={"reason": "stopped"},
            destination_table=TABLE,
            referenced_tables=[TABLE],
        ),
        job(
            "2",
            NOON,
            None,
            reservation_id=None,
            error_result=None,
            destination_table=None,
            referenced_tables=[],
        ),
    ],
    "bigquery_billing": [bill(NOON, 0.000001, 1.5, credit=-0.5), *[bill(NOON, 2.0, 0.5)] * 2],
    "databricks_queries": [
        statement("007", NOON, 1, query_tags={"job": "x"}),
        statement("2", NOON, 1, warehouse=None, query_tags=None),
    ],
}


def as_csv(rows, *, null="", delimiter=",", wrap=False, header=str, **dialect):
    def cell(name, value):
        if isinstance(value, dict | list):
            return json.dumps({name: value} if wrap else value, indent=2 if wrap else None)
        return null if value is None else value

    text = io.StringIO()
    cells = [[cell(name, row[name]) for name in rows[0]] for row in rows]
    csv.writer(text, delimiter=delimiter, **dialect).writerows([map(header, rows[0]), *cells])
    return text.getvalue().encode()


def as_lines(rows):
    present = ({key: value for key, value in row.items() if value is not None} for row in rows)
    return "\n".join(map(json.dumps, present)).encode()


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


def dotted(rows):
    maps = [{k: json.dumps(v) for k, v in row.items() if k == "query_tags"} for row in rows]
    flat = pd.json_normalize([row | tags for row, tags in zip(rows, maps, strict=True)])
    return flat.astype(object).where(flat.notna(), None).to_dict("records")


def as_text(rows):
    return [
        {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in r.items()} for r in rows
    ]


SPARK = {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}
FORMS = {
    "bq json": lambda rows: json.dumps(rows).encode(),
    "bq prettyjson": lambda rows: json.dumps(rows, indent=2).encode(),
    "json with a byte order mark": lambda rows: json.dumps(rows).encode("utf-8-sig"),
    "json with nested text": lambda rows: as_lines(as_text(rows)),
    "json from jq": lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows).encode(),
    "gzipped json lines": lambda rows: gzip.compress(as_lines(rows)),
    "json from powershell": lambda rows: json.dumps(rows, indent=2).encode("utf-16"),
    "csv from powershell": lambda rows: (
        f"#TYPE Row\r\n{as_csv(rows, delimiter=';').decode()}  \r\n".encode("utf-16")
    ),
    "gzipped utf-16": lambda rows: gzip.compress(as_lines(rows).decode().encode("utf-16-be")),
    "csv": as_csv,
    "csv from spark": lambda rows: as_csv(rows, **SPARK),
    "csv from spark, untidy": lambda rows: as_csv(rows, **SPARK) + b"  \r\n",
    "csv with NaN": lambda rows: as_csv(rows, null="NaN"),
    "csv with null": lambda rows: as_csv(rows, null="null"),
    "csv with dotted columns": lambda rows: as_csv(dotted(rows)),
    "csv from a spreadsheet": lambda rows: (
        b"\xef\xbb\xbfMarch\r\n\r\n"
        + as_csv(rows, delimiter=";", header=str.upper)
        + b";" * (len(rows[0]) - 1)
        + b"\r\n"
    ),
    "csv files joined": lambda rows: as_csv(rows[:1]) + as_csv(rows[1:]).replace(b"\r", b""),
    "csv with a line of spaces": lambda rows: as_csv(rows) + b"  \r\n",
    "gzipped tsv": lambda rows: gzip.compress(as_csv(rows, delimiter="\t")),
    "parquet": as_parquet,
    "gzipped parquet": lambda rows: gzip.compress(as_parquet(rows)),
}


def stored(ledger, table, columns="* exclude (load_id)"):
    with ledger.connect() as connection:
        return connection.execute(f"select {columns} from raw.{table} order by all").fetchall()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "home", TABLES)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loaded")
    ledger = Ledger(folder / "home", TABLES)
    ledger.load_files(write(folder, **SAMPLES))
    return ledger


def test_values_are_typed_and_query_text_is_dropped(loaded):
    columns = "job_id, end_time, dbt_comment, labels, destination_table, referenced_tables"
    noon = datetime.fromisoformat(NOON)
    stamp = '{"app":"dbt","target_name":"prod","node_id":"model.a.b","invocation_id":null}'
    assert stored(loaded, "bigquery_jobs", columns) == [
        ("1", noon, stamp, {"a": "b"}, "p.d.t", ["p.d.t"]),
        ("2", noon, None, {}, None, []),
    ]
    assert stored(loaded, "bigquery_billing", "cost, credits") == [
        (Decimal("0.000001"), Decimal("-0.5")),
        (2, 0),
        (2, 0),
    ]
    assert stored(loaded, "databricks_queries", "statement_id") == [("007",), ("2",)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_rows(form, loaded, ledger, tmp_path):
    files = [tmp_path / f"export [{number}]" for number in range(len(SAMPLES))]
    for file, rows in zip(files, SAMPLES.values(), strict=True):
        file.write_bytes(FORMS[form](rows))
    ledger.load_files(files)
    for table in SAMPLES:
        assert stored(ledger, table) == stored(loaded, table)


def test_the_consoles_wrapped_json_and_a_pull_are_the_same_rows(loaded, tmp_path):
    for table in ("bigquery_jobs", "bigquery_billing"):
        (file := tmp_path / table).write_bytes(as_csv(SAMPLES[table], wrap=True))
        assert loaded.load_files([file])[0].rows_changed == 0
    flat = [row | {"location": "US"} for row in SAMPLES["bigquery_billing"]]
    pulled = loaded.load_batches("bigquery_billing", pa.Table.from_pylist(flat).to_batches(1))
    assert (pulled.rows_read, pulled.rows_changed) == (3, 0)


@pytest.mark.parametrize(
    "spelled",
    [
        "2026-03-02T14:00:00+02:00",
        "2026-03-02T12:00:00.000+0000",
        "2026/03/02 12:00",
        "02.03.2026 12:00:00",
        "Mar 2, 2026 12:00:00",
        "1772452800000",
        "1.7724528E9",
    ],
)
def test_times_are_read_however_they_are_spelled(spelled, loaded, tmp_path):
    [file] = write(tmp_path, jobs=[SAMPLES["bigquery_jobs"][0] | {"end_time": spelled}])
    assert loaded.load_files([file])[0].rows_changed == 0


def without(rows, name):
    return [{key: value for key, value in row.items() if key != name} for row in rows]


MANY = [job(str(number), NOON, query=f"select 'secret {number}'") for number in range(3000)]
BAD_FILES = {
    "truncated": gzip.compress(as_lines(MANY))[:-200],
    "truncated or damaged near row": as_lines(MANY[:3])[:-20],
    "its JSON array does not end": json.dumps(MANY[:3]).encode()[:-1] + b",",
    "which has 3 of 12 fields": as_csv(MANY[:2]) + b"US,data,9",
    "is truncated or damaged": as_parquet(MANY)[:-9],
    # A second gzip member, whose first block is of a type that does not exist.
    "bad.file is truncated or damaged.": gzip.compress(as_csv(MANY) * 4)
    + gzip.compress(b"")[:10]
    + b"\x07" * 20,
    "is empty": b"",
    "no column `region`": as_csv(without(MANY[:2], "region")),
    "no column `total_bytes_billed`": as_lines(without(MANY, "total_bytes_billed")),
    "no column `credits`": as_parquet(without([bill(NOON, 1)], "credits")),
    "no column `labels`": as_csv(without([job("1", NOON) | {"labels.key": "a"}], "labels")),
    "a row has no `job_id`": as_csv([job("", NOON)]),
    "`end_time` holds '03/02/26 12:00'": as_csv([job("1", NOON, end_time="03/02/26 12:00")]),
    "holds '1.234', not a whole": as_csv([job("1", NOON, total_bytes_billed="1.234")]),
    "`usage_quantity` holds '1,500', which could": as_csv([usage(NOON, "1,500")]),
    "`compute` holds '{WAREHOUSE": as_csv([statement("1", NOON, 1, compute="{WAREHOUSE, w}")]),
    "holds '4.0626E+15', not an id": as_csv([usage(NOON, 1, workspace_id="4.0626E+15")]),
    "which has 1 of 12 fields": as_csv(MANY[:2]) + b"US",
    "is damaged, or is not text": as_csv(MANY).decode().encode("utf-16")[:-1],
    "not credits with an amount": as_lines([bill(NOON, 1, credits=[{"amount": "-0,5"}])]),
    "two columns named `STATE`": as_csv([job("1", NOON, STATE="DONE")]),
}


@pytest.mark.parametrize("said", BAD_FILES)
def test_a_bad_file_is_named_and_the_store_stays_as_it_was(said, loaded, tmp_path):
    [good] = write(tmp_path, good=[job("new", NOON)])
    (bad := tmp_path / "bad.file").write_bytes(BAD_FILES[said])
    with pytest.raises(InputError) as refusal:
        loaded.load_files([good, bad])
    assert said in str(refusal.value)
    assert "bad.file" in str(refusal.value)
    assert "secret" not in str(refusal.value)
    assert stored(loaded, "bigquery_jobs", "job_id") == [("1",), ("2",)]


def test_a_pull_that_breaks_off_stores_nothing(loaded):
    def batches():
        yield from pa.Table.from_pylist([job("new", NOON)]).to_batches()
        raise ServiceError("Gone.")

    with pytest.raises(ServiceError):
        loaded.load_batches("bigquery_jobs", batches())
    assert len(stored(loaded, "bigquery_jobs")) == 2


@pytest.mark.parametrize("step", [1, -1])
def test_the_finished_and_readable_version_wins_in_any_order(step, ledger, tmp_path):
    files = write(
        tmp_path,
        running=[job("1", NOON, 0, state="RUNNING")],
        done=[job("1", NOON, 1, region="region-us")],
        redacted=[statement("1", NOON, 1, text="<REDACTED>")],
        readable=[statement("1", NOON, 1, text=comment("model.a.b"))],
        open_price=[price(1)],
        closed_price=[price(1, until=NOON)],
    )
    for file in files[::step]:
        ledger.load_files([file])
    assert stored(ledger, "bigquery_jobs", "state") == [("DONE",)]
    assert stored(ledger, "databricks_queries", "dbt_comment is null") == [(False,)]
    assert stored(ledger, "databricks_prices", "price_end_time is null") == [(False,)]


def test_a_row_with_no_key_counts_as_often_as_any_one_file_has_it(ledger, tmp_path):
    row = bill(NOON, 1)
    labelled = row | {"labels": [{"key": "team", "value": "x"}]}
    two, three, other = write(
        tmp_path, two=[row] * 2, three=[row] * 3, other=[*[row] * 3, labelled]
    )
    changed = [ledger.load_files(f)[0].rows_changed for f in ([two], [two, three], [two, other])]
    assert changed == [2, 1, 1]
    assert len(stored(ledger, "bigquery_billing")) == 4


def test_a_bill_whose_times_were_cut_short_is_the_same_bill(ledger, tmp_path):
    times = ("17:33.412 UTC", "17:33", "17")
    bills = {
        f"at{n}": [bill(NOON, 1, export_time=f"2026-03-02 18:{t}")] for n, t in enumerate(times)
    }
    assert ledger.load_files(write(tmp_path, **bills))[0].rows_changed == 1


def test_a_column_that_first_appears_late_in_json_is_read(ledger, tmp_path):
    late = job("late", NOON, reservation_id="a:US.b", error_result={"reason": "stopped"})
    (file := tmp_path / "jobs").write_bytes(as_lines([*without(MANY, "statement_type"), late]))
    ledger.load_files([file])
    found = stored(ledger, "bigquery_jobs", "distinct reservation_id, error_reason")
    assert found == [("a:US.b", "stopped"), (None, None)]


def test_numbers_as_a_spreadsheet_or_data_frame_saves_them(ledger, tmp_path):
    (bills := tmp_path / "a").write_bytes(
        as_csv([bill(NOON, "2,5", credits="-0,5")], delimiter=";")
    )
    (jobs := tmp_path / "b").write_bytes(as_csv([usage(NOON, 1, job_id="123.0")]))
    floats = job("1", NOON, total_bytes_billed="635,0", cache_hit="1,0")
    (history := tmp_path / "c").write_bytes(as_csv([floats], delimiter=";"))
    ledger.load_files([bills, jobs, history])
    assert stored(ledger, "bigquery_jobs", "total_bytes_billed, cache_hit") == [(635, True)]
    assert stored(ledger, "bigquery_billing", "cost + credits") == [(2,)]
    assert stored(ledger, "databricks_usage", "job_id") == [("123",)]


def test_a_folder_gives_its_tables_and_manifests_but_not_its_notes(tmp_path):
    artifact = {
        "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}
    }
    write(tmp_path, catalog=artifact, manifest={"metadata": {}, "nodes": {}}, settings={"a": 1})
    (tmp_path / "000000000000").write_text(as_csv(MANY[:1]).decode(), "utf-16")
    (tmp_path / "wide.json").write_text(json.dumps({"metadata": {}}, indent=2), "utf-16")
    (tmp_path / "export.sql").write_text(f"select {', '.join(MANY[0])}")
    (tmp_path / "unknown.csv").write_text("a,b\n")
    found = {file.name for file in find_exports([tmp_path, tmp_path / "unknown.csv"], TABLES)}
    assert found == {"manifest.json", "wide.json", "000000000000", "unknown.csv"}


def test_synthetic_rows_never_enter_a_real_store(ledger, tmp_path):
    mark_synthetic(tmp_path / "demo")
    files = write(tmp_path / "demo" / "bills", jobs=MANY[:1])
    with pytest.raises(InputError, match="synthetic"):
        ledger.load_files(files)
    assert Ledger(tmp_path / "demo", TABLES).load_files(files)[0].rows_changed == 1
