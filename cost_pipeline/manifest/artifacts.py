"""Find dbt's artifact files and decode them."""

import gzip
import json
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from cost_pipeline.errors import InputError

T = TypeVar("T")

PROJECT_FILE = "dbt_project.yml"
MAX_ARTIFACT_BYTES = 2**30
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**22
_REMAKE = "Write it again with `dbt compile` or `dbt docs generate`."


def find_manifest(path: Path) -> Path:
    """The manifest that `path` stands for: itself, or the one in a target or project folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist.", "Give a dbt target folder or a manifest.json.")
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
        content = _read(path)
        if not content or content.isspace():
            raise InputError(f"{path} is empty.", _REMAKE)
        encoding = json.detect_encoding(content)
        text = content if encoding == "utf-8" else content.decode(encoding)
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is not a dbt {kind.__name__.lower()}: {error}.", _REMAKE
        ) from None
    except (msgspec.DecodeError, EOFError, zlib.error, UnicodeError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or is not JSON: {error}.", _REMAKE) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be dbt's.", _REMAKE) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def _artifact_in(folder: Path, name: str) -> Path | None:
    candidates = (folder / f"{name}.json", folder / f"{name}.json.gz")
    return next((path for path in candidates if path.is_file()), None)


def _read(path: Path) -> bytes | bytearray:
    too_large = InputError(
        f"{path} holds more than {MAX_ARTIFACT_BYTES // 2**20:,} MiB, the limit for one artifact.",
        "Check that it is the right file.",
    )
    if path.stat().st_size > MAX_ARTIFACT_BYTES:
        raise too_large
    with path.open("rb") as file:
        if file.read(2) != _GZIP_MAGIC:
            return path.read_bytes()
    content = bytearray()
    with gzip.open(path) as unpacked:
        while chunk := unpacked.read(_CHUNK_BYTES):
            content += chunk
            if len(content) > MAX_ARTIFACT_BYTES:
                raise too_large
    return content
