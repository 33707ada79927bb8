"""Kills the process at a hundred seeded moments, and checks the store after each.

python benchmarks/ledger_kills.py [--quick]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline_tests.ledger.kills import STEPS, Trial


def main() -> None:
    rounds = 1 if "--quick" in sys.argv else 100 // len(STEPS)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder))
        cut = Counter(step for seed in range(rounds) for step in trial.kill_each_step(seed))
    print("| Step | Kills | Landed before it finished |\n|---|---|---|")
    for step in STEPS:
        print(f"| {step} | {rounds} | {cut[step]} |")
    print("\nAfter each kill the store opened, and the next run reached the undisturbed ledger.")


if __name__ == "__main__":
    main()
