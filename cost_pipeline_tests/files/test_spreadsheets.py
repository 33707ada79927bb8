"""Exports that went through Windows or a spreadsheet, and files that are no export at all."""

import gzip
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.files.history import FilesHistory
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.ingest import loading
from cost_pipeline.store.ingest.exports import open_export
from cost_pipeline.store.ledger.ledger_file import MIGRATIONS
from cost_pipeline_tests.ledger.rows import bill, job, statement, usage
from cost_pipeline_tests.ledger.test_loading import NOON, as_csv, as_lines


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder, connection = tmp_path_factory.mktemp("sheets"), memory_connection()
    connection.execute(MIGRATIONS[0])
    loading.declare(connection, TABLES.values())

    def column(content, name="*"):
        (file := folder / "export").write_bytes(content)
        found = open_export(connection, file, folder, TABLES)
        connection.execute(f"delete from raw.{found.table.name}")
        loading.insert(connection, [found], folder, 1)
        rows = connection.execute(f"select {name} from raw.{found.table.name}").fetchall()
        return [row[0] for row in rows]

    return column


NAMES = ["ana@example.com"] * 400 + ["josé€@example.com"]
QUERIES = [statement(str(n), NOON, 1, text="select\n1", executed_by=x) for n, x in enumerate(NAMES)]
CSV = as_csv(QUERIES)
SAVED = {
    "windows-1252": CSV.decode().encode("cp1252"),
    "windows-1252, gzipped": gzip.compress(CSV.decode().encode("cp1252")),
    "windows-1252 json": json.dumps(QUERIES, ensure_ascii=False).encode("cp1252"),
    "unicode text": as_csv(QUERIES, delimiter="\t").decode().encode("utf-16"),
    "cr between rows": CSV.replace(b"\r\n", b"\r"),
    "cr everywhere": CSV.replace(b"\r\n", b"\r").replace(b"\n", b"\r"),
    "cr json lines": as_lines(QUERIES).replace(b"\n", b"\r"),
    "mixed line ends": CSV.replace(b"\r\n", b"\n", 200),
}


@pytest.mark.parametrize("form", SAVED)
def test_encodings_and_line_ends(form, read):
    assert read(SAVED[form], "executed_by") == NAMES


def test_a_pulled_folder_is_mended_too(tmp_path):
    (tmp_path / "history.csv").write_bytes(SAVED["windows-1252"])
    window = Window(date(2026, 3, 1), date(2026, 4, 1))
    batches = FilesHistory(tmp_path, tmp_path / "home").read("databricks_queries", "", window)
    assert [name for batch in batches for name in batch["executed_by"].to_pylist()] == NAMES


def quantities(*written, delimiter=","):
    return as_csv([usage(NOON, each) for each in written], delimiter=delimiter)


@pytest.mark.parametrize(
    ("written", "delimiter", "meant"),
    [
        (["1,234", "2,5"], "\t", ["1.234", "2.5"]),
        (["1.234,5", "1.234", "1,5E-03"], ";", ["1234.5", "1234", "0.0015"]),
        (["1,234.5", "1,234"], ",", ["1234.5", "1234"]),
        (["1\xa0234,5", "-0,125"], "|", ["1234.5", "-0.125"]),
    ],
)
def test_the_whole_file_tells_the_decimal_mark(written, delimiter, meant, read):
    content = quantities(*written, delimiter=delimiter)
    assert read(content, "usage_quantity") == [*map(Decimal, meant)]


def ends(*written):
    return as_csv([job("1", NOON, creation_time=each, end_time=each) for each in written])


@pytest.mark.parametrize(
    "written", [("3/2/2026 1:05 PM", "3/13/2026"), ("02/03/2026 13:05:00", "13/03/2026 00:00")]
)
def test_the_whole_file_tells_the_order_of_day_and_month(written, read):
    meant = [*map(datetime.fromisoformat, ("2026-03-02 13:05", "2026-03-13"))]
    assert read(ends(*written), "end_time") == meant


TABLE = {"project_id": "p", "dataset_id": "d", "table_id": "t"}
LABELS = {"team": 'it\'s "ours"', "note": "} {"}
PROJECT = {"id": "p", "labels": [{"key": "team", "value": None}]}
NESTED = {
    "jobs": [job("1", NOON, labels=LABELS, destination_table=TABLE, referenced_tables=[TABLE] * 2)],
    "only a struct": [job("1", NOON, destination_table=TABLE)],
    "bill": [bill(NOON, 5, 1, credit=-1) | {"project": PROJECT}],
}
FRAMES = {
    "of records": pd.DataFrame,
    "flattened": pd.json_normalize,
    "from a client library": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("table", NESTED)
def test_nested_values_as_pandas_writes_them(table, frame, read):
    rows, whole = NESTED[table], "struct_pack(*columns(lambda c: c != 'has_reservation_column'))"
    assert read(FRAMES[frame](rows).to_csv().encode(), whole) == read(as_lines(rows), whole)


@pytest.mark.parametrize("content", [b"\r\n", b"[]", gzip.compress(b"", mtime=0)])
def test_an_export_of_no_rows_is_no_fault(content, tmp_path):
    (tmp_path / "export").write_bytes(content)
    assert open_export(memory_connection(), tmp_path / "export", tmp_path, TABLES) is None


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", CSV)
    return content.getvalue()


REFUSED = {
    "'1,234', which could be thousands or a fraction": quantities("1,234", "7", delimiter="\t"),
    "holds '1.935.754.773'": quantities("1.935.754.773", "0.019358", delimiter=";"),
    "day and month could be either way round": ends("3/2/2026", "3/4/2026"),
    "either way round": ends("13/2/2026", "2/13/2026"),
    "`record_id` holds '1.23457E+15'": as_csv([usage(NOON, 1, record_id="1.23457E+15")]),
    "`workspace_id` holds '4E+15'": as_csv([usage(NOON, 1, workspace_id="4E+15")]),
    "`destination_table` holds": as_csv([job("1", NOON, destination_table="{'table_id': t")]),
    "a zip archive or an Excel workbook": zipped(),
    "an Avro file": b"Obj\x01\x04",
    "truncated or damaged": gzip.compress(CSV)[:-4],
    "is not a table": b"\n" * 2**17 + CSV,
}


@pytest.mark.parametrize("said", REFUSED)
def test_what_is_ambiguous_or_no_export_is_named(said, read):
    with pytest.raises(InputError) as refusal:
        read(REFUSED[said])
    assert said in str(refusal.value)
