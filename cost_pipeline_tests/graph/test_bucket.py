from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from cost_pipeline.errors import StoreError
from cost_pipeline.store.bucket import Bucket

HOUR = timedelta(hours=1)


@pytest.fixture(params=["file", "memory"])
def url(request, tmp_path):
    return f"{request.param}://{tmp_path}/bucket"


def save(bucket, tmp_path, text):
    (tmp_path / "out.zip").write_text(text)
    bucket.save(tmp_path / "out.zip")


def current(url, tmp_path):
    bucket = Bucket(url)
    with bucket.lease(HOUR):
        return (tmp_path / "in.zip").read_text() if bucket.fetch(tmp_path / "in.zip") else None


def test_each_run_starts_from_the_last_and_two_snapshots_are_kept(tmp_path):
    url = f"{tmp_path}/bucket"
    assert current(url, tmp_path) is None
    for text in "abcd":
        bucket = Bucket(url)
        with bucket.lease(HOUR):
            save(bucket, tmp_path, text)
        assert current(url, tmp_path) == text
    assert {file.read_text() for file in tmp_path.glob("bucket/snapshots/*")} == {"c", "d"}


def test_a_second_writer_is_refused_until_the_first_ends_or_fails(url, tmp_path):
    with pytest.raises(ZeroDivisionError), Bucket(url).lease(HOUR):
        with pytest.raises(StoreError, match="Another run is using"):
            current(url, tmp_path)
        raise ZeroDivisionError
    assert current(url, tmp_path) is None


def test_a_run_that_outlives_its_lease_cannot_save_over_its_successor(url, tmp_path):
    slow, successor = Bucket(url), Bucket(url)
    with pytest.raises(StoreError, match="taken over"), slow.lease(timedelta(0)):
        with successor.lease(HOUR):
            save(successor, tmp_path, "newer")
        save(slow, tmp_path, "older")
    assert current(url, tmp_path) == "newer"


def test_one_of_eight_racing_runs_gets_the_lease(tmp_path):
    def enter(_):
        try:
            leases.enter_context(Bucket(f"{tmp_path}/bucket").lease(HOUR))
        except StoreError:
            return False
        return True

    with ExitStack() as leases, ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(enter, range(8))) == 1


def test_an_unknown_storage_is_named():
    with pytest.raises(StoreError, match="Cannot use nowhere://bucket"):
        Bucket("nowhere://bucket")
