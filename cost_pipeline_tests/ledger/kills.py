"""Kills a real process at a seeded moment of each kind of write, and checks what is left."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from cost_pipeline.settings import Settings
from cost_pipeline.store.build import building, update_ledger
from cost_pipeline.store.exports import find_exports
from cost_pipeline.store.ledger import Ledger
from cost_pipeline.store.marts import has_marts
from cost_pipeline.store.state import State
from cost_pipeline.workflows.push import push_target
from cost_pipeline_tests.ledger.history import DAYS, NODES, days_of_history, snapshot
from cost_pipeline_tests.ledger.rows import manifest, price, write

STEPS = ("migration", "load", "push", "build", "publication")


def perform(step, folder, home, ready=lambda: None):
    settings = Settings(home=home)
    if step == "publication":
        with building(home, settings.ledger):
            ready()
        return
    ready()
    if step == "migration":
        with Ledger(home).connect():
            pass
    elif step == "load":
        Ledger(home).load_files(find_exports([folder / "exports"]))
    elif step == "push":
        push_target(settings, folder / "manifest.json", commit="a" * 40, message="First")
    else:
        update_ledger(home, settings.ledger)


def run_and_kill(step, folder, home, after=None):
    """Give the seconds that the step ran for, and whether it was cut short."""
    command = [sys.executable, "-m", __name__, step, str(folder), str(home)]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root, process_group=0) as child:
        child.stdout.readline()
        started = time.monotonic()
        if after is not None:
            time.sleep(after)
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
        write(folder, manifest=manifest("shop", "duckdb", *NODES))
        home = folder / "undisturbed"
        self.seconds = {step: run_and_kill(step, folder, home)[0] for step in STEPS}
        self.rows, self.ledger = _rows(home), snapshot(home)

    def kill_each_step(self, seed):
        """Kill every step once, and then repeat it."""
        rng, home = random.Random(seed), self.folder / f"seed-{seed}"
        home.mkdir()
        for step in STEPS:
            self._cut_short(step, home, rng.random())
            allowed = {"migration": [(0, 0)], "load": [(0, 0), self.rows]}.get(step, [self.rows])
            assert _rows(home) in allowed
            assert not has_marts(home) or snapshot(home) == self.ledger
            perform(step, self.folder, home)
        assert (_rows(home), snapshot(home)) == (self.rows, self.ledger)
        assert len(State(home).merges(every_branch=True)) == 1

    def _cut_short(self, step, home, fraction):
        """A kill that comes too late proves nothing, so the step is undone and killed sooner."""
        before = shutil.copytree(home, self.folder / f"{home.name}-before-{step}")
        while not run_and_kill(step, self.folder, home, fraction * self.seconds[step])[1]:
            self.seconds[step] *= 0.7 * fraction
            shutil.rmtree(home)
            shutil.copytree(before, home)
        shutil.rmtree(before)


def _rows(home):
    with Ledger(home).connect() as connection:
        return connection.execute(
            "select (select count(*) from raw.bigquery_billing), count(*) from raw.databricks_usage"
        ).fetchone()


if __name__ == "__main__":
    perform(sys.argv[1], *map(Path, sys.argv[2:]), ready=lambda: print("ready", flush=True))
    print("done", flush=True)
