"""Baselines as files, for CI with no store: in a folder, in a bucket, or as an artifact."""

import gzip
import zlib

import msgspec
from msgspec.structs import replace

from cost_pipeline.errors import StoreError
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline.store.database import refuse_newer
from cost_pipeline.store.remote_files import explained, open_folder
from cost_pipeline.store.state.records import Merge, OpenItem

BASELINE_FILE = "baseline.json.gz"
_FORMAT_VERSION = 1


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = _FORMAT_VERSION


class Baseline(_Versioned, frozen=True, kw_only=True):
    merge: Merge
    project: Project
    items: tuple[OpenItem, ...] = ()
    """Each baseline hands the open items on to the next."""


def encode_baseline(baseline: Baseline) -> bytes:
    kept = replace(baseline, project=without_secrets(baseline.project))
    return gzip.compress(msgspec.json.encode(kept), compresslevel=6)


def decode_baseline(content: bytes, origin: str) -> Baseline:
    try:
        text = gzip.decompress(content)
        version = msgspec.json.decode(text, type=_Versioned).format_version
        refuse_newer(origin, version, _FORMAT_VERSION)
        return msgspec.json.decode(text, type=Baseline)
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        raise StoreError(
            f"{origin} is not a readable baseline: {error}.", "Store that commit's baseline again."
        ) from None


class Shelf:
    """A folder or a bucket, by its fsspec URL."""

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
            # Written aside, so that a check never reads half a file.
            self._files.pipe_file(f"{path}.new", content)
            self._files.mv(f"{path}.new", path)
