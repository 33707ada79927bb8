"""Keeps variables that are meant for something else from the processes that we start."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hidden_variables(*prefixes: str) -> Iterator[None]:
    """For callers, such as dagster-dbt, that pass the whole environment on."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
    try:
        yield
    finally:
        os.environ.update(hidden)
