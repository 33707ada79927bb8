"""The one stored form of a baseline, which is JSON. CI with no store keeps it as a file."""

import gzip
import zlib

import msgspec
from msgspec.structs import replace

from cost_pipeline.errors import StoreError
from cost_pipeline.manifest.project import Project
from cost_pipeline.store.database import refuse_newer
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


def encode_project(project: Project) -> bytes:
    from cost_pipeline.manifest.secrets import without_secrets  # which imports Jinja

    return msgspec.json.encode(without_secrets(project))


def decode_project(content: bytes) -> Project:
    return msgspec.json.decode(content, type=Project)


def encode_baseline(baseline: Baseline) -> bytes:
    kept = replace(baseline, project=msgspec.Raw(encode_project(baseline.project)))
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
