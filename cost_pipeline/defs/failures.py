"""Expected failures, as Dagster shows them."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from cost_pipeline.errors import CostPipelineError


@contextmanager
def explained() -> Iterator[None]:
    """Fail the step with the cause and the fix as its description."""
    try:
        yield
    except CostPipelineError as error:
        raise dg.Failure(description=str(error)) from None
