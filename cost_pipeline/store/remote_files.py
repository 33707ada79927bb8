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


class Folder:
    """A local folder or one in a bucket, by its fsspec URL."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._files, self._root = open_folder(self.url, "the URL")

    def names(self, folder: str) -> set[str]:
        with explained(self.url, "the URL"):
            return {path.rpartition("/")[2] for path in self._files.find(f"{self._root}/{folder}")}

    def read(self, name: str) -> bytes | None:
        with explained(self.url, "the URL"):
            try:
                return bytes(self._files.cat_file(f"{self._root}/{name}"))
            except FileNotFoundError:
                return None

    def write(self, name: str, content: bytes) -> None:
        path = f"{self._root}/{name}"
        with explained(self.url, "the URL"):
            # Written under another name first, so that a check never reads half a file.
            self._files.pipe_file(f"{path}.new", content)
            self._files.mv(f"{path}.new", path)
