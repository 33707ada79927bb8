"""Kills the process at a hundred seeded moments, and checks the store after each.

python benchmarks/ledger_kills.py [--quick]
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline_tests.ledger.kills import STEPS, Trial


def main() -> None:
    rounds = 1 if "--quick" in sys.argv else 100 // len(STEPS)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder))
        for seed in range(rounds):
            trial.kill_each_step(seed)
            shutil.rmtree(Path(folder, f"seed-{seed}"))
            print(f"{len(STEPS) * (seed + 1)} kills", file=sys.stderr)
    print("| Step | Kills after which the next run reached the undisturbed ledger |\n|---|---|")
    for step in STEPS:
        print(f"| {step} | {rounds} of {rounds} |")


if __name__ == "__main__":
    main()
