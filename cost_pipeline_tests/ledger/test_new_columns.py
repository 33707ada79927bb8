"""A stored ledger and an old export outlive a release that declares more columns and tables."""

import os
from dataclasses import replace
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.store.database import Database, memory_connection, sql_path
from cost_pipeline.store.ingest.source_table import Column, Kind, SourceTable, filled
from cost_pipeline.store.layout import status_file
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.queries.notices import _absent_column_notices

OLD = SourceTable(
    "calls",
    "phone",
    "phone.calls",
    (filled("call_id"), filled("started", Kind.TIMESTAMP)),
    key=("call_id",),
    marks=("call_id", "started"),
    marks_of_others=("leg",),
    days=("started", "started"),
)
NEW = replace(OLD, columns=(*OLD.columns, Column("caller", gives="who called")))
TEXTS = replace(OLD, name="texts", marks=())
BEFORE, AFTER = {"calls": OLD}, {"calls": NEW, "texts": TEXTS}


def export(folder, text, name="calls.csv"):
    (folder / name).write_text(text)
    return folder / name


def notices(home):
    connection = memory_connection()
    connection.execute(f"create view source_status as from {sql_path(status_file(home))}")
    marts = Marts(connection, (), datetime.now(UTC), synthetic=False)
    period = {"since": date.min, "until": date.max}
    return [notice.message for notice in _absent_column_notices(marts, period)]


def test_stored_days_lack_a_new_column_until_they_are_loaded_again(tmp_path):
    old = export(tmp_path, "call_id,started\na,2026-03-01\nb,2026-03-02\nc,2026-03-04\n")
    Ledger(tmp_path, BEFORE).load_files([old])
    ledger = Ledger(tmp_path, AFTER)
    # An empty value is no absent column.
    ledger.load_files([export(tmp_path, "call_id,started,caller\na,2026-03-01,\n", "new.csv")])
    ledger.load_files([old])
    assert notices(tmp_path) == [
        "phone.calls was loaded without `caller` for 2 days from 2026-03-02 to 2026-03-04. "
        "Unknown there: who called. "
        "Export it again with the query in docs/reference/export-queries.md, and import that."
    ]

    def pull(call, day):
        rows = pa.Table.from_pylist([{"call_id": call, "started": day, "caller": "Ada"}])
        ledger.load_batches("calls", rows.to_batches())

    pull("b", "2026-03-02")
    assert notices(tmp_path)[0].endswith("with `cost-pipeline run --since 2026-03-04`.")
    pull("c", "2026-03-04")
    assert notices(tmp_path) == []
    with ledger.connect() as connection:
        rows = connection.execute("select call_id, caller from raw.calls order by all").fetchall()
        assert rows == [("a", None), ("b", "Ada"), ("c", "Ada")]
        assert connection.execute("from raw.texts").fetchall() == []


@pytest.mark.parametrize("other", ["node_type,cores\nm5,4\n", "call_id,started,leg\nz,never,1\n"])
def test_another_table_is_passed_over_unless_it_is_all_there_is(tmp_path, other):
    files = [
        export(tmp_path, other, "other.csv"),
        export(tmp_path, "call_id,started\na,2026-03-01\n"),
    ]
    ledger, passed = Ledger(tmp_path, BEFORE), []
    [loaded] = ledger.load_files(files, passed_over=passed.append)
    assert (loaded.rows_read, passed) == (1, files[:1])
    with pytest.raises(InputError, match=r"other\.csv is not a table that the ledger reads"):
        ledger.load_files(files[:1])


def test_a_reader_that_may_not_write_migrates_a_copy(tmp_path, monkeypatch):
    path, first = tmp_path / "a.duckdb", "create table a as select 1 as x"
    with Database(path, [first]).connect():
        pass
    path.with_suffix(".lock").unlink(missing_ok=True)
    before = path.read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: False)  # File modes do not stop root.
    with Database(path, [first, lambda c: c.execute("update a set x = 2")]).read() as connection:
        assert connection.execute("from a").fetchall() == [(2,)]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:13000] + b[:12999:-1]])
def test_a_damaged_file_names_its_remedy(tmp_path, damage):
    database = Database(tmp_path / "a.duckdb", ["create table a as from range(9)"])
    with database.connect():
        pass
    database.path.write_bytes(damage(database.path.read_bytes()))
    with pytest.raises(StoreError, match="restore"), database.read() as connection:
        connection.execute("from a").fetchall()
