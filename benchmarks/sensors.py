"""The pull request sensor against loopback stand-ins: an idle tick, and artifact to comment.

Usage: python benchmarks/sensors.py [--quick]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.defs.instance import open_instance
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline_tests.pull_requests.conftest import STAND_INS, repository_on
from cost_pipeline_tests.pull_requests.shop import NO_COUPON, Team
from cost_pipeline_tests.pull_requests.test_sensors import Graph
from cost_pipeline_tests.stand_ins import github_description


def measure(stand_in, folder, pulls):
    with stand_in(folder) as forge, open_instance(folder) as instance:
        os.environ["FORGE_SECRET"] = forge.token
        team = Team(forge, folder)
        team.compile(commit=team.first)
        settings = Settings(home=folder / "home", repositories=(repository_on(forge),))
        graph = Graph(settings, instance)
        graph.drain(graph.merges)

        pull = team.open("feature", NO_COUPON)
        with Ledger(settings.home, TABLES).connect():
            started = time.perf_counter()
            graph.drain(graph.pulls)
            to_comment = time.perf_counter() - started
        assert team.verdict(pull) == "Blocked"

        [record] = graph.state.checks()
        for _ in range(pulls - 1):
            graph.state.save_check(replace(record, number=forge.open("feature").number), None)
        assert graph.tick(graph.pulls) == []
        forge.requests.clear()
        started = time.perf_counter()
        assert graph.tick(graph.pulls) == []
        idle = time.perf_counter() - started
        git = sum(request.path.startswith("/git/") for request in forge.requests)
        return f"{idle:.2f} s | {len(forge.requests) - git} | {git} | {to_comment:.1f} s"


def main():
    pulls = 50 if "--quick" in sys.argv else 500
    github_description.FILE = Path(os.devnull, "none")
    rows = []
    for name, stand_in in STAND_INS.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.append(f"| {name} | {pulls} | {measure(stand_in, Path(folder), pulls)} |")
    print(
        "| Forge | Open pull requests | Idle tick | API requests | git requests "
        "| Artifact to comment, in process, ledger locked |\n|---|---|---|---|---|---|"
    )
    print("\n".join(rows))


if __name__ == "__main__":
    main()
