"""A `Project` as content-addressed objects, so that a merge stores only the nodes it changed.

The root names pages, and a page names nodes. A page ends wherever a node's digest says so, not
after a fixed count, so adding one node rewrites one page.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline.store.database import Connection, sql_string

T = TypeVar("T")

_DIGEST_BYTES = 16
_MEAN_PAGE_NODES = 64
_OF_NO_COMPILE: dict[str, object] = {
    "generated_at": None,
    "catalog_generated_at": None,
    "invocation_id": None,
    "metadata": {},
}
_Sizes = dict[str, tuple[int | None, int | None]]


class _Root(msgspec.Struct):
    pages: list[str]
    rest: str
    """The project without its nodes and what differs between any two compiles."""
    sizes: str
    """Catalog rows and bytes, which grow daily and would otherwise make every node new."""
    compile: dict[str, object]


def write_project(connection: Connection, project: Project) -> str:
    """Store the objects that are new, and return the root's digest."""
    project = without_secrets(project)
    objects: dict[str, bytes] = {}

    def put(value: object) -> str:
        content = msgspec.msgpack.encode(value)
        digest = hashlib.blake2b(content, digest_size=_DIGEST_BYTES).hexdigest()
        objects[digest] = content
        return digest

    nodes = project.nodes.values()
    sizes = {n.unique_id: (n.catalog.rows, n.catalog.bytes) for n in nodes if n.catalog}
    root = put(
        _Root(
            pages=[put(page) for page in _pages(put(_sized(node, None, None)) for node in nodes)],
            rest=put(replace(project, nodes={}, **_OF_NO_COMPILE)),
            sizes=put(sizes),
            compile={name: getattr(project, name) for name in _OF_NO_COMPILE},
        )
    )
    new = connection.execute(f"from {_listed(objects)} anti join objects using (digest)").fetchall()
    packed = (f"{d}:{base64.b64encode(zlib.compress(objects[d])).decode()}" for (d,) in new)
    if new:
        connection.execute(
            "insert into objects select split_part(digest, ':', 1), "
            f"from_base64(split_part(digest, ':', 2)) from {_listed(packed)}"
        )
    return root


def read_project(connection: Connection, digest: str) -> Project:
    [root] = _read(connection, [digest], _Root)
    [rest] = _read(connection, [root.rest], Project)
    [sizes] = _read(connection, [root.sizes], _Sizes)
    digests = [each for page in _read(connection, root.pages, list[str]) for each in page]
    nodes = {
        node.unique_id: _sized(node, *sizes.get(node.unique_id, (None, None)))
        for node in _read(connection, digests, Node)
    }
    return replace(rest, nodes=nodes, **root.compile)


def delete_unused(connection: Connection, roots: list[str]) -> None:
    """Delete every object that none of these roots leads to."""
    used, pages = set(roots), set()
    for root in _read(connection, roots, _Root):
        used |= {root.rest, root.sizes}
        pages.update(root.pages)
    used = used.union(pages, *_read(connection, list(pages), list[str]))
    connection.execute(f"delete from objects where digest not in (from {_listed(used)})")


def _pages(digests: Iterable[str]) -> Iterator[list[str]]:
    page = []
    for digest in digests:
        page.append(digest)
        if int(digest[:4], 16) % _MEAN_PAGE_NODES == 0:
            yield page
            page = []
    yield page


def _sized(node: Node, rows: int | None, size: int | None) -> Node:
    if node.catalog is None:
        return node
    return replace(node, catalog=replace(node.catalog, rows=rows, bytes=size))


def _read(connection: Connection, digests: list[str], kind: type[T]) -> list[T]:
    query = f"select digest, content from objects semi join {_listed(digests)} using (digest)"
    found = dict(connection.execute(query).fetchall())
    decoder = msgspec.msgpack.Decoder(kind)
    return [decoder.decode(zlib.decompress(found[digest])) for digest in digests]


def _listed(digests: Iterable[str]) -> str:
    # One literal, because DuckDB converts a bound list an element at a time.
    return f"(select unnest(string_split({sql_string(','.join(digests))}, ',')) as digest)"
