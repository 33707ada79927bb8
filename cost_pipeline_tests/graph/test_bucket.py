"""The lease and the snapshots, in a folder and through s3fs and gcsfs."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import fsspec
import httpx
import pytest

from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.store.ledger.bucket import Bucket
from cost_pipeline_tests.graph.storages import cloud_storage, s3_storage

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
def s3():
    with s3_storage() as storage:
        yield storage


@pytest.fixture(scope="module")
def gcs():
    with cloud_storage() as storage:
        yield storage


@pytest.fixture(params=["folder", "s3", "gcs"])
def url(request, tmp_path):
    if request.param == "folder":
        return f"{tmp_path}/bucket"
    return request.getfixturevalue(request.param).new_url()


class Frozen(Bucket):
    """A run that is suspended, so its lease runs out, and that later carries on."""

    def __init__(self, url):
        super().__init__(url, timedelta(0))

    def _renew_until(self, ended):
        pass


@pytest.fixture
def save(tmp_path):
    def save(bucket, text):
        (tmp_path / "out.tgz").write_text(text)
        bucket.save(tmp_path / "out.tgz")

    return save


@pytest.fixture
def current(tmp_path):
    def current(url):
        with (bucket := Bucket(url, HOUR)).held():
            return (tmp_path / "in.tgz").read_text() if bucket.fetch(tmp_path / "in.tgz") else None

    return current


def contents(url):
    files, root = fsspec.url_to_fs(url, skip_instance_cache=True)
    return sorted(files.cat_file(path).decode() for path in files.find(root))


def test_each_run_starts_from_the_last_and_two_snapshots_are_kept(url, save, current):
    assert current(url) is None
    for text in "abc":
        with (bucket := Bucket(url, HOUR)).held():
            save(bucket, text)
    assert current(url) == "c"
    assert contents(f"{url}/snapshots") == ["b", "c"]


def test_one_of_eight_runs_that_saw_the_lease_free_gets_it(url):
    all_have_looked = threading.Barrier(8)

    class Racing(Bucket):
        def _create(self, number, record):
            if not self._number:
                all_have_looked.wait(60)
            return super()._create(number, record)

    def enter(bucket):
        try:
            leases.enter_context(bucket.held())
        except StoreError as error:
            return error.cause.split(" the state")[0]
        return "held"

    with ExitStack() as leases, ThreadPoolExecutor(8) as pool:
        outcomes = sorted(pool.map(enter, [Racing(url, HOUR) for _ in range(8)]))
    assert outcomes == ["Another run has taken"] * 7 + ["held"]


def test_a_run_that_lost_its_lease_can_write_nothing(url, save, current, tmp_path):
    with (frozen := Frozen(url)).held():
        with (successor := Bucket(url, HOUR)).held():
            save(successor, "newer")
        for write in (
            lambda: save(frozen, "older"),
            lambda: frozen.publish(tmp_path / "out.tgz", "reports/week.html"),
            lambda: frozen.note_alert(["key"], "file"),
        ):
            with pytest.raises(StoreError, match="has taken"):
                write()
    assert (current(url), contents(f"{url}/reports")) == ("newer", [])


def test_nor_can_one_whose_clock_says_that_it_still_has_it(url, save, current):
    with (frozen := Frozen(url)).held():
        frozen.confirm = lambda: None
        with (successor := Bucket(url, HOUR)).held():
            save(successor, "newer")
        with pytest.raises(StoreError, match="has taken"):
            save(frozen, "older")
    assert current(url) == "newer"


def test_old_records_are_deleted_and_their_numbers_stay_closed(tmp_path, save, current):
    url = f"{tmp_path}/bucket"
    with (frozen := Frozen(url)).held():
        frozen.confirm = lambda: None
        for number in range(30):
            with (successor := Bucket(url, HOUR)).held():
                save(successor, str(number))
        assert len(contents(f"{url}/records")) < 30
        with pytest.raises(StoreError, match="has taken"):
            save(frozen, "older")
    assert current(url) == "29"


def test_a_live_run_keeps_its_lease_and_a_failed_one_frees_it(tmp_path, current):
    url = f"{tmp_path}/bucket"
    with pytest.raises(ZeroDivisionError), Bucket(url, timedelta(seconds=2)).held():
        time.sleep(3)
        with pytest.raises(StoreError, match="Another run is using"):
            current(url)
        raise ZeroDivisionError
    assert current(url) is None


def test_a_write_whose_reply_is_lost_is_not_taken_for_another_runs(s3, save, current):
    url, s3.lost_replies = s3.new_url(), 1
    with (bucket := Bucket(url, HOUR)).held():
        save(bucket, "kept")
    assert (s3.lost_replies, current(url)) == (0, "kept")


def test_a_storage_that_ignores_conditions_is_refused(s3, monkeypatch, current):
    monkeypatch.setattr(s3, "ignores_conditions", True)
    with pytest.raises(StoreError, match="ignores conditional writes"):
        current(s3.new_url())


def test_a_mistyped_bucket_is_not_created(s3, current):
    with pytest.raises(StoreError, match="bucket does not exist"):
        current("s3://mistyped/state")
    assert "mistyped" not in httpx.get(s3.endpoint).text


def test_a_record_left_empty_by_a_kill_counts_as_a_lease(tmp_path, save, current):
    url = f"{tmp_path}/bucket"
    with (bucket := Bucket(url, HOUR)).held():
        save(bucket, "kept")
    Path(url, "records/0000000004.json").touch()
    with pytest.raises(StoreError, match="Another run is using"):
        current(url)
    with Frozen(url).held():
        pass
    assert current(url) == "kept"


def test_snapshots_whose_records_are_gone_are_not_taken_for_an_empty_bucket(
    tmp_path, save, current
):
    with (bucket := Bucket(str(tmp_path), HOUR)).held():
        save(bucket, "kept")
    for record in tmp_path.glob("records/*"):
        record.unlink()
    with pytest.raises(StoreError, match="are gone"):
        current(str(tmp_path))


def test_a_missing_library_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "adlfs", None)
    with pytest.raises(InputError, match="uv pip install adlfs"):
        Bucket("abfs://container/state", HOUR)
    with pytest.raises(StoreError, match="Cannot use nowhere://bucket"):
        Bucket("nowhere://bucket", HOUR)
