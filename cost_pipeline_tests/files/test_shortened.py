"""What an export lost on its way is refused by name, and what is whole is read."""

import gzip
from datetime import datetime

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ingest.export_files import MAX_ROW_BYTES
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline_tests.ledger.rows import event, statement, write
from cost_pipeline_tests.ledger.test_loading import as_csv

NINE = datetime.fromisoformat("2026-03-02 09:00")
CLEAR = (
    *("2026-03-02 10:00:00.000 +0100", "2026-03-02T10:00:00+01:00", "2026-03-02 04:00:00 -05"),
    *("2026-03-02 10:00:00 Europe/Paris", "2026-03-02 09:00:00 GMT", "2026/03/02 09:00"),
    *("1772442000000", "1.772442E9", "1.772442000000E+12"),
)
UNCLEAR = ("2026-03-02 10:00:00 BST", "2026-03-02 03:00:00 CST", "1.77244E+12", "1.77e+09")


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return Ledger(tmp_path_factory.mktemp("home"), TABLES)


def test_a_time_with_a_clear_zone_is_read(ledger, tmp_path):
    rows = [event(NINE.isoformat(), 1, warehouse=time) | {"event_time": time} for time in CLEAR]
    ledger.load_files(write(tmp_path, events=rows))
    with ledger.connect() as connection:
        read = "select warehouse_id, event_time from raw.databricks_warehouse_events"
        assert dict(connection.execute(read).fetchall()) == dict.fromkeys(CLEAR, NINE)


@pytest.mark.parametrize("time", UNCLEAR)
def test_an_ambiguous_or_shortened_time_is_refused(time, ledger, tmp_path):
    rows = [event(NINE.isoformat(), 1) | {"event_time": time}]
    with pytest.raises(InputError, match="not a whole time with a clear zone"):
        ledger.load_files(write(tmp_path, events=rows))


def test_statements_cut_to_the_minute_are_refused_but_whole_minutes_are_not(ledger, tmp_path):
    whole = statement("1", "2026-03-02 09:00", 2)
    cut = statement("2", "2026-03-02 09:00", 0, execution_duration_ms=17_000)
    with pytest.raises(InputError, match="times were cut to the minute"):
        ledger.load_files(write(tmp_path, history=[whole, cut]))
    assert ledger.load_files(write(tmp_path, history=[whole]))[0].rows_changed == 1


@pytest.mark.parametrize(
    ("pack", "end"), [(bytes, b"\n"), (lambda content: gzip.compress(content, 1), b"")]
)
def test_an_endless_last_line_is_not_dropped(pack, end, ledger, tmp_path):
    rows = as_csv([event(NINE.isoformat(), 1)] * 3000)
    (file := tmp_path / "events.csv").write_bytes(pack(rows + b"w" * (3 * MAX_ROW_BYTES) + end))
    with pytest.raises(InputError, match="has a row over 16 MiB"):
        ledger.load_files([file])


def test_a_packed_array_that_stops_after_a_comma_is_refused(ledger, tmp_path):
    [file] = write(tmp_path, events=[event(NINE.isoformat(), 1)])
    file.write_bytes(gzip.compress(b"[" + file.read_bytes() + b","))
    with pytest.raises(InputError, match="array does not end"):
        ledger.load_files([file])
