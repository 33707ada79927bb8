"""Folders and buckets, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager

from cost_pipeline.errors import CostPipelineError, StoreError


@contextmanager
def explained(url: str, setting: str) -> Iterator[None]:
    try:
        yield
    except CostPipelineError:
        raise
    except Exception as error:  # Each storage library has exceptions of its own.
        raise StoreError(
            f"Cannot use {url}: {error}.",
            f"Check {setting}, the credentials, and that the storage's package "
            "(gcsfs, s3fs or adlfs) is installed.",
        ) from None
