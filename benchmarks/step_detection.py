"""How often a step is found and blamed, and how often quiet data alerts, on synthetic histories."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cost_pipeline_tests.insights.scoring import false_alerts, score_step
from cost_pipeline_tests.insights.series import false_findings, score_rise, score_spike

PROJECT_SIZES = (60, 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--first-seed", type=int, default=20_000)
    options = parser.parse_args()
    trials, quarters = (60, 3) if options.quick else (500, 20)
    seeds = range(options.first_seed, options.first_seed + trials)

    print(
        "| Nodes | Step, of spend | Found within 3 days | And blamed rightly | Or named too "
        "| Sure enough to alert |\n|---|---|---|---|---|---|"
    )
    for nodes in PROJECT_SIZES:
        for share in (0.01, 0.05, 0.2):
            scores = zip(*(score_step(seed, share, nodes) for seed in seeds), strict=True)
            rates = " | ".join(f"{sum(score) / trials:.1%}" for score in scores)
            print(f"| {nodes} | {share:.0%} | {rates} |", flush=True)

    print(
        "\n| Nodes | Quiet quarters | False alerts a quarter | Most in one "
        "| Days a quarter with a false early step |\n|---|---|---|---|---|"
    )
    for nodes in PROJECT_SIZES:
        alerts, early = zip(*(false_alerts(seed, nodes) for seed in seeds[:quarters]), strict=True)
        print(
            f"| {nodes} | {quarters} | {sum(alerts) / quarters:.2f} | {max(alerts)} "
            f"| {sum(early) / quarters:.1f} |"
        )

    print(
        "\n| Planted in one workload | Found | And within 20% | Nothing else |\n|---|---|---|---|"
    )
    for what, score, factors in (
        ("step", score_rise, (1.3, 1.5, 2, 3)),
        ("spike", score_spike, (3, 5, 20)),
    ):
        for factor in factors:
            scores = zip(*(score(seed, factor) for seed in seeds), strict=True)
            rates = " | ".join(f"{sum(score) / trials:.1%}" for score in scores)
            print(f"| A {what} to {factor} times the usual | {rates} |")
    quiet = range(options.first_seed, options.first_seed + 10 * trials)
    steps, spikes = map(sum, zip(*map(false_findings, quiet), strict=True))
    print(f"\nIn {len(quiet):,} quiet workloads: {steps} false steps and {spikes} false spikes.")


if __name__ == "__main__":
    main()
