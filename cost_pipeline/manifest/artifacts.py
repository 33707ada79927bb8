"""Find dbt's artifact files and decode them."""

import gzip
import json
import zlib
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import msgspec

from cost_pipeline.errors import InputError

T = TypeVar("T")

PROJECT_FILE = "dbt_project.yml"
MAX_FILE_BYTES = 2**30
"""For a file that is read into memory whole."""
_MOST_GZIP_RATIO = 1032
_REMAKE = "Write it again with `dbt compile` or `dbt docs generate`."


def find_manifest(path: Path) -> Path:
    """The manifest that `path` stands for: itself, or the one in a target or project folder."""
    if not path.exists():
        fix = "Run `dbt compile` first, or give a dbt target folder or a manifest.json."
        raise InputError(f"{path} does not exist.", fix)
    if not path.is_dir():
        return path
    found = _artifact_in(path, "manifest") or _artifact_in(path / "target", "manifest")
    if found is None:
        raise InputError(f"{path} holds no manifest.json.", "Run `dbt compile` first.")
    return found


def find_catalog(manifest: Path) -> Path | None:
    return _artifact_in(manifest.parent, "catalog")


def decode_artifact(path: Path, kind: type[T]) -> T:
    try:
        content = read_unpacked(path, "Check that it is the right file.")
        if not content or content.isspace():
            raise InputError(f"{path} is empty.", _REMAKE)
        if content.startswith(b"PK"):
            raise InputError(f"{path} is a zip archive.", "Unpack it first.")
        return decode_json(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is not a dbt {kind.__name__.lower()}: {error}.", _REMAKE
        ) from None
    except (msgspec.DecodeError, EOFError, zlib.error, UnicodeError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or is not JSON: {error}.", _REMAKE) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be dbt's.", _REMAKE) from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory.", "Give the process more.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def decode_json(content: bytes, kind: type[T]) -> T:
    """JSON in UTF-8 or, as PowerShell saves it, UTF-16. Plain UTF-8 is not copied."""
    encoding = json.detect_encoding(content)
    text = content if encoding == "utf-8" else content.decode(encoding)
    return msgspec.json.decode(text, type=kind)


def is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_unpacked(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzip(path) else path.open("rb")


def read_unpacked(path: Path, fix: str) -> bytes:
    """The whole content. It is measured first, so that a refusal takes no memory."""
    size = path.stat().st_size
    with open_unpacked(path) as stream:
        if is_gzip(path) and size * _MOST_GZIP_RATIO > MAX_FILE_BYTES:
            size = stream.seek(MAX_FILE_BYTES + 1)
            stream.seek(0)
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path} holds more than {MAX_FILE_BYTES >> 20:,} MiB.", fix)
        return stream.read()


def _artifact_in(folder: Path, name: str) -> Path | None:
    candidates = (folder / f"{name}.json", folder / f"{name}.json.gz")
    return next((path for path in candidates if path.is_file()), None)
