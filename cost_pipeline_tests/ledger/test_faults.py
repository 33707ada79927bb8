"""Kills, full disks, crowds and other releases: the store opens, and nothing is lost or doubled."""

import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import Database
from cost_pipeline.store.ingest.synthetic import mark_synthetic
from cost_pipeline.store.ledger.backup import backup, restore
from cost_pipeline.store.ledger.build import building, update_ledger
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.push import push_target
from cost_pipeline.workflows.saved_state import last_saved
from cost_pipeline_tests.ledger.history import snapshot
from cost_pipeline_tests.ledger.kills import Trial
from cost_pipeline_tests.ledger.rows import job, manifest, write

pytestmark = pytest.mark.slow

NOON = "2026-03-02 12:00"
FORMAT_1 = Path(__file__).with_name("store-format-1.tar.gz")
KEPT_COMMIT = "a" * 40
ONE_BLOCK = 3 * 4096 + 2**18
"""DuckDB's headers and first block. A limit inside a block tears it, as no full disk does."""
COMMAND = Path(sys.executable).with_name("cost-pipeline")
_BUILD = """
import sys
from cost_pipeline.errors import CostPipelineError
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import load_settings
from cost_pipeline.store.ledger.build import building
settings = load_settings()
try:
    with building(settings, TABLES) as dbt:
        if sys.argv[1] == "dbt":
            dbt.run(*dbt.build_args)
except CostPipelineError as error:
    sys.exit(f"{error.cause} {error.fix}")
"""
BUILD = (sys.executable, "-c", _BUILD)
WRITER = """
import sys, pathlib
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.push import push_target
home, jobs, manifest = map(pathlib.Path, sys.argv[1:4])
push_target(Settings(home=home), manifest, commit=sys.argv[4] * 40)
import_files([jobs], Settings(home=home))
"""


def new_jobs(home):
    with Ledger(home, TABLES).connect() as connection:
        rows = connection.execute("select job_id from raw.bigquery_jobs where job_id like 'new%'")
        return sorted(job_id for (job_id,) in rows.fetchall())


@pytest.fixture
def home(tmp_path):
    restore(tmp_path / "home", FORMAT_1)
    return tmp_path / "home"


@pytest.fixture
def built(home):
    update_ledger(Settings(home), TABLES)


def test_a_kill_in_any_step_leaves_a_store_that_reaches_the_same_ledger(tmp_path):
    Trial(tmp_path).kill_each_step(seed=4)


def on_a_full_disk(home, room, *command):
    """Run a command whose files cannot grow past `room` bytes, and give what it says."""
    done = subprocess.run(
        command,
        # Python would keep a truncated cache of bytecode, and fail on it ever after.
        env={"COST_PIPELINE_HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=home,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert "free disk space" in done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_a_load_on_a_full_disk_keeps_none_of_its_rows(home, tmp_path):
    [file] = write(tmp_path, jobs=[job(f"new-{n}", NOON) for n in range(5000)])
    assert on_a_full_disk(home, ONE_BLOCK, COMMAND, "import", file).returncode == 3
    assert new_jobs(home) == []
    assert Ledger(home, TABLES).load_files([file])[0].rows_changed == 5000


@pytest.mark.usefixtures("built")
def test_a_build_on_a_full_disk_leaves_the_published_ledger_and_is_done_again(home, tmp_path):
    before = snapshot(home)
    Ledger(home, TABLES).load_files(write(tmp_path, jobs=[job("new", "2026-05-01 12:00")]))
    assert "dbt could not" in on_a_full_disk(home, ONE_BLOCK, *BUILD, "dbt").stderr
    assert snapshot(home) == before
    with pytest.raises(InterruptedError), building(Settings(home), TABLES) as dbt:
        dbt.run(*dbt.build_args)
        raise InterruptedError
    on_a_full_disk(home, 3000, *BUILD, "publication")
    assert snapshot(home) == before

    with building(Settings(home), TABLES):
        pass
    with open_marts(last_saved(Settings(home=home)).home) as marts:
        costs = read_costs(marts, "product", where={"platform": "bigquery"})
    assert costs.total == Decimal("86.5625") + Decimal("6.25")


def test_a_push_on_a_full_disk_keeps_the_earlier_baseline(home, tmp_path):
    nodes = [f"model.shop.m{number}" for number in range(500)]
    [file] = write(tmp_path, manifest=manifest("shop", "duckdb", *nodes))
    done = on_a_full_disk(home, 2000, COMMAND, "push", file, "--commit", "b" * 40)
    assert done.returncode == 3
    assert [merge.commit for merge in State(home).merges(every_branch=True)] == [KEPT_COMMIT]
    push_target(Settings(home=home), file, commit="b" * 40)
    assert len(State(home).baseline("shop", "b" * 40).nodes) == 500


@pytest.mark.usefixtures("built")
def test_eight_writers_and_readers_at_once(home, tmp_path):
    """Each writer pushes, loads, builds and publishes. Neighbours have a job in common."""

    def write_all(number):
        rows = [job(f"new-{n}", "2026-05-01 12:00") for n in (number, number + 1)]
        project = manifest("shop", "duckdb", f"model.shop.m{number}")
        files = write(tmp_path / str(number), jobs=rows, manifest=project)
        subprocess.run([sys.executable, "-c", WRITER, home, *files, str(number)], check=True)

    def read(home=home):
        with open_marts(home) as marts:
            total = read_costs(marts, "product", where={"platform": "bigquery"}).total
        return (total - Decimal("86.5625")) / Decimal("6.25")

    with ThreadPoolExecutor(17) as pool:
        writers = [pool.submit(write_all, number) for number in range(8)]
        copied = pool.submit(backup, home, tmp_path / "meanwhile.tar.gz")
        while wait(writers, timeout=2).not_done:
            assert set(pool.map(read, [home] * 8)) <= set(range(10))
    assert [each.result() for each in (*writers, copied)] == [None] * 9
    assert (read(), new_jobs(home)) == (9, [f"new-{n}" for n in range(9)])
    assert len(State(home).merges(every_branch=True)) == 1 + 8
    restore(tmp_path / "copy", tmp_path / "meanwhile.tar.gz")
    assert read(tmp_path / "copy") in range(10)


def test_a_store_of_format_1_opens_and_has_todays_tables(home, tmp_path):
    def tables(home):
        with Ledger(home, TABLES).connect() as connection:
            return connection.execute("""
                select table_name, column_name, data_type from information_schema.columns
                where table_schema = 'raw' order by all
            """).fetchall()

    assert tables(home) == tables(tmp_path / "new"), "A changed table needs a migration."
    with open_marts(last_saved(Settings(home=home)).home) as marts:
        costs = read_costs(marts, "product", where={"platform": "bigquery"})
    assert costs.total == Decimal("86.5625")


def test_migrations_run_once_and_whole(tmp_path):
    path, first = tmp_path / "a.duckdb", "create table a as select 1 as x"
    with Database(path, [first]).connect():
        pass
    with pytest.raises(duckdb.Error), Database(path, [first, "drop table a; nonsense()"]).connect():
        pass
    for _ in range(2):
        with Database(path, [first, "update a set x = x + 1"]).connect() as connection:
            assert connection.execute("from a").fetchall() == [(2,)]


def test_a_store_from_a_newer_release_is_refused_untouched(home, tmp_path, cli):
    with Ledger(home, TABLES).connect() as connection:
        connection.execute("update store_format set version = 99")
    before = (home / "ledger.duckdb").read_bytes()
    files = write(tmp_path, jobs=[job("new", NOON)])
    done = cli("import", *files, env={"COST_PIPELINE_HOME": str(home)})
    assert (done.returncode, "newer release" in done.stderr) == (3, True)
    assert (home / "ledger.duckdb").read_bytes() == before


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "ledger.duckdb").write_bytes(b"not a database" * 1000)
    with pytest.raises(StoreError, match="restore"), Ledger(tmp_path, TABLES).connect():
        pass


def test_restore_never_destroys_a_store(home, tmp_path):
    Ledger(home, TABLES).load_files(write(tmp_path, jobs=[job("new", NOON)]))
    (cut := tmp_path / "cut.tar.gz").write_bytes(FORMAT_1.read_bytes()[:-6])
    with pytest.raises(InputError, match="--replace"):
        restore(home, FORMAT_1)
    with pytest.raises(InputError, match="damaged"):
        restore(home, cut, replace=True)
    for other in (home / "ledger.duckdb", shutil.make_archive(tmp_path / "a", "gztar", home)):
        with pytest.raises(InputError, match="not a backup"):
            backup(home, Path(other))
    assert new_jobs(home) == ["new"]

    aside = restore(home, FORMAT_1, replace=True)
    assert (new_jobs(home), new_jobs(aside)) == ([], ["new"])


def test_the_demos_backup_does_not_restore_into_a_real_store(home, tmp_path):
    mark_synthetic(home)
    backup(home, tmp_path / "demo.tar.gz")
    with pytest.raises(InputError, match="synthetic"):
        restore(tmp_path / "real", tmp_path / "demo.tar.gz")
