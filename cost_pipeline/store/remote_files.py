"""Folders and buckets, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager

import fsspec
from fsspec.implementations.local import LocalFileSystem

from cost_pipeline.errors import CostPipelineError, InputError, StoreError

_PACKAGES = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_PACKAGES |= {"az": "adlfs", "abfs": "adlfs", "abfss": "adlfs"}


def open_folder(url: str, setting: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The storage, and the folder's path in it. Never call its `makedirs`, which makes buckets."""
    with explained(url, setting):
        try:
            files, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
        except ImportError:
            if not (package := _PACKAGES.get(url.partition("://")[0])):
                raise
            raise InputError(
                f"{url} needs the package {package}, which is not installed.",
                f"Repeat your `uv tool install` with `--with {package}`, or run "
                f"`uv pip install {package}` in cost-pipeline's environment.",
            ) from None
    if isinstance(files, LocalFileSystem):
        files.auto_mkdir = True
    return files, root.rstrip("/")


@contextmanager
def explained(url: str, setting: str) -> Iterator[None]:
    try:
        yield
    except CostPipelineError:
        raise
    except Exception as error:  # Each storage library has exceptions of its own.
        raise StoreError(
            f"Cannot use {url}: {str(error).rstrip('.')}.", f"Check {setting} and the credentials."
        ) from None
