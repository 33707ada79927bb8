"""Live platforms' clients are optional installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from cost_pipeline.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of a client, so that its absence names the install command."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(extra) from error
