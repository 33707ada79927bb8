"""Predicted against replayed cost: agreement with a simulation of BigQuery, not accuracy.

python benchmarks/pricing.py [--quick]
"""

import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from cost_pipeline.money import format_money
from cost_pipeline_tests.pricing.changes import CHANGES, LATER_CHANGES
from cost_pipeline_tests.pricing.harness import price, serving
from cost_pipeline_tests.pricing.replay import (
    USD_PER_BYTE,
    deploy,
    dollars_a_month,
    replay,
    usage_of,
)
from cost_pipeline_tests.pricing.shop import SCALE, SHOP, TODAY, changed, render
from cost_pipeline_tests.stand_ins.bigquery_engine import Engine, JobError

TOLERANCE = Decimal("0.05")


def replayed(models, days):
    warehouse = Engine(scale=SCALE)
    deploy(warehouse, SHOP)
    deploy(warehouse, models, over=SHOP)
    return dollars_a_month(replay(warehouse, models, days), days)


def one_model_dry_run(warehouse, head, name):
    """What other tools report: one scan of the edited model, here taken 30 times."""
    try:
        base_bytes, head_bytes = (
            warehouse.execute(
                render(side, name, incremental=name in SHOP)[0], dry_run=True
            ).bytes_processed
            if name in side and side[name].materialized != "test"
            else 0
            for side in (SHOP, head)
        )
    except JobError:
        return None
    return (head_bytes - base_bytes) * USD_PER_BYTE * 30


def is_close(estimate, billed):
    return estimate is not None and abs(estimate - billed) <= abs(billed) * TOLERANCE


def holds(cost, billed):
    return (cost.low is None or cost.low <= billed) and (cost.high is None or billed <= cost.high)


def main(days):
    before = replayed(SHOP, days)
    print("| Change | Replayed | Predicted | Off by | One-model dry run | From history alone |")
    print("|---|--:|--:|--:|--:|--:|")
    close = peer_close = bounded = held = 0
    with serving() as (warehouse, estimator):
        start = TODAY - timedelta(days)
        deploy(warehouse, SHOP, today=start)
        usage = usage_of(replay(warehouse, SHOP, days, after=start), days)
        for title, edits in (CHANGES | LATER_CHANGES).items():
            head = changed(edits)
            billed = replayed(head, days) - before
            predicted = price(head, estimator=estimator, usage=usage).cost.monthly_delta
            peer = one_model_dry_run(warehouse, head, next(iter(edits)))
            history = price(head, usage=usage).cost
            has_range = history.low is not None and history.high is not None
            close += is_close(predicted, billed)
            peer_close += is_close(peer, billed)
            bounded += has_range
            held += has_range and holds(history, billed)
            amounts = [
                format_money(a, signed=True)
                for a in (billed, predicted, peer, history.low, history.high)
            ]
            off = f"{predicted / billed - 1:+.1%}" if billed and predicted is not None else ""
            span = " to ".join(dict.fromkeys(amounts[3:])) if has_range else "no upper bound"
            print(
                f"| {title} | {amounts[0]} | {amounts[1]} | {off} | {amounts[2]} | {span} |",
                flush=True,
            )
    print(
        f"\nWithin 5% of the replay: {close} of {len(CHANGES | LATER_CHANGES)}; "
        f"a one-model dry run: {peer_close}. "
        f"History alone bounds {bounded}, and {held} of those ranges hold the replayed figure."
    )


if __name__ == "__main__":
    main(3 if "--quick" in sys.argv else 30)
