"""Replaces a file whole, so that no reader, kill or full disk ever leaves half of one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Give a path to write to. It takes the place of `file` if the block ends without an error."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".draft-") as folder:
        draft = Path(folder, file.name).absolute()
        yield draft
        flush(draft)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)


def replace_file(file: Path, content: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content)


def flush(file: Path) -> None:
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())
