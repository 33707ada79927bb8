"""Price a change to the sample project, through the real client and the BigQuery stand-in."""

import os
from contextlib import contextmanager
from unittest import mock

from cost_pipeline.check.run import run_check
from cost_pipeline.settings import Settings
from cost_pipeline.settings.cost_policy import CostPolicy
from cost_pipeline.settings.platforms import BigQuerySettings
from cost_pipeline.settings.policy import Policy
from cost_pipeline.workflows.pricing.estimators import build_estimator
from cost_pipeline_tests.pricing.shop import SCALE, SHOP, project
from cost_pipeline_tests.stand_ins.bigquery import BigQueryStandIn


@contextmanager
def serving(region="US", *others):
    """The tables are in `region`, which the settings list last."""
    with (
        BigQueryStandIn(scale=SCALE) as warehouse,
        mock.patch.dict(os.environ, STAND_IN_TOKEN=warehouse.token),
    ):
        bigquery = BigQuerySettings(
            projects=("p",),
            regions=(*others, region),
            endpoint=warehouse.url,
            token_variable="STAND_IN_TOKEN",
            retry_seconds=0.5,
        )
        warehouse.location = region
        yield warehouse, build_estimator(Settings(bigquery=bigquery), "bigquery")


def price(
    head,
    *,
    base=SHOP,
    estimator=None,
    usage=None,
    extras=None,
    acknowledge=(),
    compiled=None,
    select=(),
    **limits,
):
    """`compiled` says how the head was compiled; by default against production."""
    policy = Policy(acknowledge=acknowledge, cost=CostPolicy(**limits))
    sides = project(base, built=base), project(head, **compiled or {"built": base})
    return run_check(*sides, policy, estimator, usage, extras=extras, select=select)
