"""An exported file's bytes: its start, and a plain copy where DuckDB cannot read it as it is."""

import gzip
import json
import tempfile
import zlib
from collections import deque
from pathlib import Path

from isal import igzip, isal_zlib

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import is_gzip, open_unpacked, read_unpacked

EXPORT_AGAIN = "Export it again, as docs/start.md describes."
HEAD_BYTES = 2**16
MAX_ROW_BYTES = 16 * 2**20
"""The warehouses cap a query's text at or below this."""
_CHUNK_BYTES = 2**20
_DAMAGED = (EOFError, zlib.error, isal_zlib.error, gzip.BadGzipFile)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"Obj\x01": "an Avro file",
    b"%PDF": "a PDF",
    b"BZh": "compressed with bzip2",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"7z\xbc\xaf": "a 7-Zip archive",
}


def head_bytes(path: Path) -> bytes:
    try:
        with open_unpacked(path) as stream:
            return stream.read(HEAD_BYTES)
    except _DAMAGED:
        raise InputError(f"{path} is truncated or damaged.", EXPORT_AGAIN) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_head(path: Path) -> str:
    """The ASCII characters at a file's start, which tell what it is in any encoding."""
    return head_bytes(path).replace(b"\0", b"").decode("ascii", errors="ignore")


def refuse_other_formats(path: Path) -> None:
    head = head_bytes(path)
    fix = "Unpack it, or save the table as CSV, JSON or Parquet."
    for magic, name in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise InputError(f"{path} is {name}.", fix)
    if head[257:262] == b"ustar":
        raise InputError(f"{path} is a tar archive.", fix)


def ending(path: Path) -> bytes:
    """The unpacked file's last bytes, more than a row may have, without its final blanks."""
    size = MAX_ROW_BYTES + HEAD_BYTES
    # A packed file must be read to its end, which `igzip` does three times as fast as `gzip`.
    with igzip.open(path) if is_gzip(path) else path.open("rb") as stream:
        if not is_gzip(path):
            stream.seek(max(0, path.stat().st_size - size))
        try:
            last = deque(iter(lambda: stream.read(_CHUNK_BYTES), b""), size // _CHUNK_BYTES + 2)
        except _DAMAGED:
            raise InputError(f"{path} is truncated or damaged.", EXPORT_AGAIN) from None
    return b"".join(last).rstrip()


def refuse_endless_line(name: str, path: Path) -> None:
    """DuckDB drops a last line that outgrows its buffer, such as the zeros of a broken download."""
    end = ending(path)[-MAX_ROW_BYTES:]
    if len(end) == MAX_ROW_BYTES and b"\n" not in end and b"\r" not in end:
        raise InputError(f"{name} has a row over {MAX_ROW_BYTES >> 20} MiB.", EXPORT_AGAIN)


def unpacked_copy(path: Path, scratch: Path) -> Path:
    return _saved(_content(path), scratch)


def utf8_copy(path: Path, scratch: Path) -> Path:
    from bs4.dammit import UnicodeDammit

    content = _content(path)
    text = UnicodeDammit(content, [json.detect_encoding(content), "cp1252"]).unicode_markup
    if not text or "\0" in text[:100]:
        raise InputError(f"{path} is damaged, or is not text.", EXPORT_AGAIN)
    return _saved(text.encode(), scratch)


def _content(path: Path) -> bytes:
    try:
        return read_unpacked(path, "Export it again in UTF-8, or in several date ranges.")
    except _DAMAGED:
        raise InputError(f"{path} is truncated or damaged.", EXPORT_AGAIN) from None


def _saved(content: bytes, scratch: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        copy.write(content)
    return Path(copy.name)
