import pytest

from cost_pipeline_tests.pricing.harness import serving
from cost_pipeline_tests.pricing.replay import deploy
from cost_pipeline_tests.pricing.shop import SHOP


@pytest.fixture(scope="module")
def production():
    """The stand-in with the sample project built, and an estimator on it."""
    with serving() as (warehouse, estimator):
        deploy(warehouse, SHOP)
        yield warehouse, estimator


@pytest.fixture
def estimator(production):
    return production[1]
