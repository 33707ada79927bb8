"""One archive of everything that cannot be made again: the ledger, its marts and the state."""

import gzip
import io
import tarfile
import tempfile
import zlib
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from cost_pipeline.atomic_files import replacing
from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.store.database import Database, refuse_newer
from cost_pipeline.store.ingest.synthetic import is_synthetic
from cost_pipeline.store.layout import marts_folder, status_file
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.marts import INDEX, has_marts, read_index
from cost_pipeline.store.state.state_file import state_database

_FORMAT = 1
_LABEL = "cost-pipeline-backup.json"


class _Label(msgspec.Struct):
    format: int
    synthetic: bool = False


def has_store(home: Path) -> bool:
    return any(database.path.exists() for database in _databases(home))


def require_store(home: Path) -> None:
    if not has_store(home):
        raise StoreError(f"There is no store in {home}.", "Check COST_PIPELINE_HOME.")


def backup(home: Path, file: Path) -> None:
    """Each database is copied under its lock, so a backup may run beside anything else."""
    require_store(home)
    if file.exists() and not _is_backup(file):
        raise InputError(f"{file} exists and is not a backup.", "Name a new file.")
    with replacing(file) as draft:
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as archive:
            label = msgspec.json.encode(_Label(_FORMAT, is_synthetic(home)))
            entry = tarfile.TarInfo(_LABEL)
            entry.size = len(label)
            archive.addfile(entry, io.BytesIO(label))
            for database in _databases(home):
                with database.lock():
                    for path in _files_of(database, home):
                        archive.add(path, path.relative_to(home))


def restore(home: Path, file: Path, *, replace: bool = False) -> Path | None:
    """Put a backup in place. A store that it replaces is moved aside, to the folder returned."""
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for database in _databases(home):
            stack.enter_context(database.lock())
        existing = [path for d in _databases(home) for path in home.glob(f"{d.path.name}*")]
        if existing and not replace:
            raise InputError(
                f"{home} already holds a store.", "Add --replace to move it aside and restore."
            )
        unpacked = Path(
            stack.enter_context(tempfile.TemporaryDirectory(dir=home, prefix=".restore"))
        )
        _unpack(file, unpacked, home)

        # Marts leave first and arrive last, so a kill never pairs them with the other ledger.
        aside = home / f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
        for path in (marts_folder(home), *existing):
            if path.exists():
                aside.mkdir(exist_ok=True)
                path.rename(aside / path.name)
        for path in (*(d.path for d in _databases(unpacked)), marts_folder(unpacked)):
            if path.exists():
                path.rename(home / path.name)
    return aside if aside.exists() else None


def _is_backup(file: Path) -> bool:
    if not (file.is_file() and tarfile.is_tarfile(file)):
        return False
    with tarfile.open(file) as archive:
        return (first := archive.next()) is not None and first.name == _LABEL


def _databases(home: Path) -> tuple[Database, Database]:
    return Ledger(home).database, state_database(home)


def _files_of(database: Database, home: Path) -> list[Path]:
    if not database.path.exists():
        return []
    with database.connect() as connection:
        connection.execute("checkpoint")
    _read_whole(database)
    files = [database.path]
    if database == Ledger(home).database and has_marts(home):
        parts = [name for parts in read_index(home).files.values() for name in parts.values()]
        files += [status_file(home), *(marts_folder(home) / name for name in (*parts, INDEX))]
    return files


def _unpack(file: Path, folder: Path, home: Path) -> None:
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extractall(folder, filter="data")
            # The checksum is verified only at the end of the stream.
            while stream.read(2**20):
                pass
        label = msgspec.json.decode((folder / _LABEL).read_bytes(), type=_Label)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, msgspec.DecodeError):
        raise InputError(f"{file} is damaged, or is no backup.", "Nothing was changed.") from None
    except FileNotFoundError:
        raise InputError(f"There is no backup at {file}.", "Check the path.") from None
    refuse_newer(file, label.format, _FORMAT)
    if label.synthetic and not is_synthetic(home):
        raise InputError(
            f"{file} holds the demo's synthetic rows, and {home} is a real store.",
            "Run `cost-pipeline demo` to get them back.",
        )
    for database in _databases(folder):
        if database.path.exists():
            try:
                _read_whole(database)
            except StoreError as error:
                cause = error.cause.replace(
                    str(database.path), f"the {database.path.name} in {file}"
                )
                raise InputError(
                    cause[0].upper() + cause[1:],
                    "Restore another backup, or upgrade if it is newer. Nothing was changed.",
                ) from None


def _read_whole(database: Database) -> None:
    """DuckDB checks a block's checksum only when it reads that block, so read them all."""
    with database.read() as connection:
        tables = "select schema_name, table_name from duckdb_tables()"
        found = connection.execute(f"{tables} where database_name = current_database()").fetchall()
        for schema, table in found:
            connection.execute(f'select max(hash(columns(*))) from "{schema}"."{table}"').fetchall()
