"""A damaged store never becomes a backup, and a damaged backup never becomes the store."""

import random
import tarfile

import pytest

from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.store.ledger.backup import backup, restore
from cost_pipeline.store.state.state_file import State


def cut_in_half(content):
    return content[: len(content) // 2]


def flip_a_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.fixture
def home(tmp_path):
    with State(tmp_path / "home").writing() as connection:
        noise = random.Random(0).randbytes(2_000_000)
        connection.execute("insert into baselines values ('a', 'shop', null, ?)", [noise])
    backup(tmp_path / "home", tmp_path / "good.tgz")
    return tmp_path / "home"


@pytest.mark.parametrize("damage", [cut_in_half, flip_a_byte])
def test_a_damaged_state_is_refused_both_ways(home, tmp_path, damage):
    state, good = home / "state.duckdb", (tmp_path / "good.tgz").read_bytes()
    state.write_bytes(damage(state.read_bytes()))
    with pytest.raises(StoreError, match="restore"):
        backup(home, tmp_path / "good.tgz")
    assert (tmp_path / "good.tgz").read_bytes() == good

    with (
        tarfile.open(tmp_path / "good.tgz") as old,
        tarfile.open(tmp_path / "bad.tgz", "w:gz") as bad,
    ):
        label = old.next()
        bad.addfile(label, old.extractfile(label))
        bad.add(state, state.name)
    with pytest.raises(InputError, match=r"state\.duckdb in .*bad\.tgz"):
        restore(tmp_path / "other", tmp_path / "bad.tgz")
    assert not (tmp_path / "other/state.duckdb").exists()
    restore(home, tmp_path / "good.tgz", replace=True)
