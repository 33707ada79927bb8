"""Kill the real Dagster daemon and its runs at seeded moments while pull requests open and merge.

Usage: python benchmarks/daemon_kills.py [--quick]
"""

import dataclasses
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from cost_pipeline.store.state.records import Place
from cost_pipeline.store.state.state_file import State
from cost_pipeline_tests.pull_requests.conftest import repository_on
from cost_pipeline_tests.pull_requests.shop import ORDER_HISTORY, SHOP, Team, write
from cost_pipeline_tests.pull_requests.test_stories import LOCATION, daemon
from cost_pipeline_tests.stand_ins.github import GitHubStandIn

PATIENCE_SECONDS = 900


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)


def kill_soon(folder, forge, rng):
    """Within a second of a run's download, so that the kill falls in its work."""
    with daemon(folder):
        first = len(forge.requests)
        wait_for(lambda: any("/zip" in request.path for request in forge.requests[first:]))
        time.sleep(rng.uniform(0, 1))


def main():
    rounds, rng = 1 if "--quick" in sys.argv else 4, random.Random(0)
    with tempfile.TemporaryDirectory() as name, GitHubStandIn(folder := Path(name)) as forge:
        os.environ["FORGE_SECRET"] = forge.token
        team = Team(forge, folder, SHOP | {"cost-pipeline.yml": "ci: {file_issues: true}"})
        repository = repository_on(forge, interval_seconds=5, retry_seconds=0, silence_seconds=20)
        settings = {"home": "home", "repositories": [dataclasses.asdict(repository)]}
        write(folder, {"cost-pipeline.yml": json.dumps(settings), "location.py": LOCATION})
        state, commits, pulls = State(folder / "home"), [team.first], []
        team.compile(commit=team.first)
        kill_soon(folder, forge, rng)
        for number in range(rounds):
            added = {f"models/history_{number}.sql": ORDER_HISTORY, "models/dim_stores.sql": None}
            added = {path: text for path, text in added.items() if text or number == 0}
            commits.append(team.merge(team.open(f"merged-{number}", added, ci=False)))
            kill_soon(folder, forge, rng)
            broken = {f"models/report_{number}.sql": "select gone from {{ ref('stg_orders') }}"}
            pulls.append(team.open(f"open-{number}", broken))
            kill_soon(folder, forge, rng)

        def is_settled():
            time.sleep(1)
            checks = [c for c in state.checks() if c.is_published and c.outcome == "blocked"]
            return len(checks) == rounds and not state.pending_merges(Place(forge.name, "."))

        with daemon(folder):
            wait_for(is_settled)
        diffed = {merge.commit for merge in state.merges() if merge.previous}
        print("| Kills | Merges | Stored with a diff | Pull requests | Comments | Items | Issues |")
        print("|---|---|---|---|---|---|---|")
        print(
            f"| {1 + 2 * rounds} | {rounds} | {len(diffed.intersection(commits))} | {len(pulls)} "
            f"| {len(forge.comments)} | {len(state.items())} | {len(forge.issues)} |"
        )


if __name__ == "__main__":
    main()
