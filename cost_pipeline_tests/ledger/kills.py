"""Kills a real process at a seeded moment of each kind of write, and checks what is left."""

import contextlib
import gzip
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.database import Database
from cost_pipeline.store.ingest.exports import find_exports
from cost_pipeline.store.ledger.build import building, update_ledger
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.marts import has_marts
from cost_pipeline.store.state.state_file import State, state_database
from cost_pipeline.workflows.push import push_target
from cost_pipeline_tests.ledger.history import DAYS, NODES, days_of_history, snapshot
from cost_pipeline_tests.ledger.rows import manifest, price, write

STEPS = ("migration", "load", "push", "build", "publication")
_FORMAT_1 = Path(__file__).parents[1] / "released/format-1/state.duckdb.gz"
# Today's migrations end in a moment. This one takes long, and shows if it ran in part or twice.
_LONG_MIGRATION = """
update alert_snoozes set until = until + 1;
create table filler as select hash(range) as value from range(2000000);
insert into alert_snoozes values ('migrated', '2026-01-01');
"""


def _of_a_later_release(home):
    return Database(home / "later.duckdb", (*state_database(home).migrations, _LONG_MIGRATION))


def _old_home(home):
    home.mkdir()
    for database in (state_database(home), _of_a_later_release(home)):
        database.path.write_bytes(gzip.decompress(_FORMAT_1.read_bytes()))
    return home


def perform(step, folder, home, ready=lambda: None):
    settings = Settings(home=home)
    if step == "publication":
        with building(settings, TABLES):
            ready()
        return
    ready()
    if step == "migration":
        for database in (state_database(home), _of_a_later_release(home)):
            with database.connect():
                pass
    elif step == "load":
        Ledger(home, TABLES).load_files(find_exports([folder / "exports"], TABLES))
    elif step == "push":
        push_target(settings, folder / "manifest.json", commit="a" * 40, message="First")
    else:
        update_ledger(settings, TABLES)


def run_and_kill(step, folder, home, after=None):
    """Give the seconds that the step ran for, and whether it was cut short."""
    command = [sys.executable, "-m", __name__, step, str(folder), str(home)]
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, bufsize=0, cwd=root, process_group=0
    ) as child:
        child.stdout.readline()
        started = time.monotonic()
        if not select.select([child.stdout], [], [], after)[0]:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        finished = bool(child.stdout.readline())
        seconds = time.monotonic() - started
    assert finished or child.returncode == -signal.SIGKILL
    return seconds, not finished


class Trial:
    """An undisturbed run, against which disturbed ones are judged."""

    def __init__(self, folder):
        self.folder = folder
        write(folder / "exports", **days_of_history(range(DAYS)), prices=[price(0.5)])
        write(folder, manifest=manifest("outlet", "duckdb", *NODES))
        home = _old_home(folder / "undisturbed")
        self.seconds, self.baselines = {}, {}
        for step in STEPS:
            self.seconds[step] = run_and_kill(step, folder, home)[0]
            self.baselines[step] = _baselines(home)
        self.rows, self.ledger = _rows(home), snapshot(home)
        assert len(self.baselines["push"]) == len(self.baselines["load"]) + 1 > 1

    def kill_each_step(self, seed):
        """Kill every step once, and then repeat it."""
        rng, home = random.Random(seed), _old_home(self.folder / f"seed-{seed}")
        for before, step in zip((STEPS[0], *STEPS), STEPS, strict=False):
            self._cut_short(step, home, rng.random())
            if step != "migration":
                assert _rows(home) in (self.rows, (0, 0) if step == "load" else self.rows)
            assert _baselines(home) in (self.baselines[before], self.baselines[step])
            assert not has_marts(home) or snapshot(home) == self.ledger
            perform(step, self.folder, home)
        assert (_rows(home), snapshot(home)) == (self.rows, self.ledger)
        assert _baselines(home) == self.baselines[STEPS[-1]]
        with _of_a_later_release(home).read() as connection:
            migrated = "from alert_snoozes, (select count(*) from filler)"
            assert connection.execute(migrated).fetchall() == [("migrated", date(2026, 1, 1), 2e6)]

    def _cut_short(self, step, home, fraction):
        """A kill that comes too late proves nothing, so the step is undone and killed sooner."""
        before = shutil.copytree(home, self.folder / f"{home.name}-before-{step}")
        while not (run := run_and_kill(step, self.folder, home, fraction * self.seconds[step]))[1]:
            self.seconds[step] = run[0]
            shutil.rmtree(home)
            shutil.copytree(before, home)
        shutil.rmtree(before)


def _baselines(home):
    state = State(home)
    merges = state.merges(every_branch=True)
    return sorted((m.commit, sorted(state.baseline(m.project, m.commit).nodes)) for m in merges)


def _rows(home):
    with Ledger(home, TABLES).connect() as connection:
        return connection.execute(
            "select (select count(*) from raw.bigquery_billing), count(*) from raw.databricks_usage"
        ).fetchone()


if __name__ == "__main__":
    perform(sys.argv[1], *map(Path, sys.argv[2:]), ready=lambda: print("ready", flush=True))
    print("done", flush=True)
