"""Take known files out of an artifact, which a pull request may have written."""

import shutil
import stat
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from cost_pipeline.errors import InputError

MAX_BYTES = 1 << 30


def unpack(archive: Path, names: Collection[str], folder: Path) -> None:
    """Write the shallowest member of each name into `folder`. Members' own paths are never used."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            deepest_first = sorted(zipped.infolist(), key=lambda m: -m.filename.count("/"))
            members = {PurePosixPath(member.filename).name: member for member in deepest_first}
            for name in members.keys() & names:
                _require_plain(name, members[name])
                with zipped.open(members[name]) as source, (folder / name).open("wb") as output:
                    shutil.copyfileobj(source, output)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"The artifact is not a readable zip file ({type(error).__name__}).",
            "Run the CI job that uploads it again.",
        ) from None


def _require_plain(name: str, member: zipfile.ZipInfo) -> None:
    if stat.S_ISLNK(member.external_attr >> 16):
        raise InputError(f"The artifact's {name} is a symlink.", "Upload the file that dbt wrote.")
    # zipfile stops at the stated size, and expands these two methods a block at a time.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"The artifact's {name} is not deflated.", "Upload a plain zip file.")
    if member.file_size > MAX_BYTES:
        raise InputError(
            f"The artifact's {name} expands to more than {MAX_BYTES >> 20:,} MiB.",
            "Upload the file that dbt wrote.",
        )
