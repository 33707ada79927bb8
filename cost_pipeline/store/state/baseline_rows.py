"""Baselines in the state file: the JSON of a baseline file's project, compressed against another.

Two merges differ in a few nodes. So one baseline is stored whole, and zstd stores each later one
as its difference from that. When the difference grows large, a new whole one starts.
"""

import hashlib

from backports import zstd

from cost_pipeline.store.database import Connection, sql_string

TABLE = """
    create table baselines (id varchar, project varchar, whole_id varchar, content blob)
"""
"""`whole_id` names the row that this one is a difference from, and is null for a whole one."""

_LARGEST_DIFFERENCE = 0.1
"""As a share of the whole baseline's compressed size."""
_LONGEST_WINDOW_BITS = 31


def write(connection: Connection, project: str, content: bytes) -> str:
    """Store a project's JSON, and return the id to read it by."""
    row_id = hashlib.blake2b(content, digest_size=16).hexdigest()
    if connection.execute(f"select 1 from baselines where id = '{row_id}'").fetchall():
        return row_id
    whole_id, packed = _as_difference(connection, project, content) or (None, _compress(content))
    # Literals, because binding a parameter makes DuckDB import pandas.
    connection.execute(
        f"insert into baselines values ('{row_id}', {sql_string(project)}, "
        f"{sql_string(whole_id) if whole_id else 'null'}, from_hex('{packed.hex()}'))"
    )
    return row_id


def read(connection: Connection, row_id: str) -> bytes:
    query = f"select whole_id, content from baselines where id = {sql_string(row_id)}"
    [(whole_id, packed)] = connection.execute(query).fetchall()
    return zstd.decompress(
        packed,
        zstd_dict=_prefix(read(connection, whole_id)) if whole_id else None,
        options={zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW_BITS},
    )


def delete_unused(connection: Connection) -> None:
    connection.execute("""
        delete from baselines where id not in (
            select unnest([id, coalesce(whole_id, id)]) from baselines
            where id in (select baseline from merges)
        )
    """)


def _as_difference(
    connection: Connection, project: str, content: bytes
) -> tuple[str, bytes] | None:
    newest_whole = connection.execute(f"""
        select id, octet_length(content) from baselines
        where project = {sql_string(project)} and whole_id is null order by rowid desc limit 1
    """)
    for whole_id, size in newest_whole.fetchall():
        difference = _compress(content, read(connection, whole_id))
        if len(difference) <= size * _LARGEST_DIFFERENCE:
            return whole_id, difference
    return None


def _compress(content: bytes, whole: bytes = b"") -> bytes:
    setting = zstd.CompressionParameter
    # zstd finds only the repeats that lie within its window, so that must span both baselines.
    window_bits = min(max(len(whole) + len(content), 1024).bit_length(), _LONGEST_WINDOW_BITS)
    options: dict[int, int] = {
        setting.window_log: window_bits,
        setting.enable_long_distance_matching: True,
        setting.checksum_flag: True,
    }
    return zstd.compress(content, options=options, zstd_dict=_prefix(whole) if whole else None)


def _prefix(whole: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(whole, is_raw=True).as_prefix
