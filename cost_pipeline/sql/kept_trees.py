"""Parsed statements as bytes, so that a baseline can carry them to later checks."""

import functools
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import msgspec

from cost_pipeline.manifest.digest import digest

# A tree is only as good as the code that made it, and a version number misses installs from git.
_MAKERS = ("dialects", "lower", "lower_values", "parse", "tree", "type_names", "types")


class _Kept(msgspec.Struct):
    maker: str
    trees: dict[str, bytes]
    """Each is compressed alone, as a check reads only those that its change reaches."""


class KeptTrees:
    """Encoded trees by their SQL. It is empty if they were made by other code."""

    def __init__(self, content: bytes, dialect: str) -> None:
        self._content, self._dialect = content, dialect

    def get(self, sql: str) -> bytes | None:
        packed = self._trees and self._trees.get(digest(sql))
        return zlib.decompress(packed) if packed else None

    def renewed(self, trees: Mapping[str, bytes | None]) -> bytes:
        """Content that holds exactly these statements. A None is taken from the present content."""
        keyed = ((digest(sql), tree) for sql, tree in trees.items())
        packed = {key: zlib.compress(tree) if tree else self._trees[key] for key, tree in keyed}
        return msgspec.msgpack.encode(_Kept(_maker(self._dialect), packed))

    def __contains__(self, sql: str) -> bool:
        return bool(self._trees) and digest(sql) in self._trees

    @functools.cached_property
    def _trees(self) -> dict[str, bytes]:
        kept = msgspec.msgpack.decode(self._content, type=_Kept) if self._content else None
        return kept.trees if kept and kept.maker == _maker(self._dialect) else {}


def _maker(dialect: str) -> str:
    code = (Path(__file__).with_name(f"{name}.py").read_text("utf-8") for name in _MAKERS)
    return digest("".join((dialect, version("sqlglot"), *code)))
