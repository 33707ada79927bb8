"""Find the nodes that spell out a relation, `analytics.orders`, where they could call `ref`.

dbt records no edge for these, yet they break like any other reader.

This searches text and does not use the SQL reader. It looks at every node of the project, which
would be slow to parse, and at the files' own Jinja, since a Slim CI compiles only a few of them.
"""

import re
from collections.abc import Iterable

from cost_pipeline.manifest.jinja import read
from cost_pipeline.manifest.project import Node, Project

_SQL_COMMENT = re.compile(r"--[^\n]*|/\*(?:(?!/\*).)*?\*/", re.DOTALL)
_QUOTES = str.maketrans("", "", '`"')


def hard_coded_readers(relations_of: Iterable[Node], head: Project) -> dict[str, list[str]]:
    """For each of these nodes, those that name its relation and do not depend on it."""
    owners = {
        f"{node.relation.schema}.{node.relation.identifier}".lower(): node.unique_id
        for node in relations_of
        if node.relation
    }
    schemas = {name.rpartition(".")[0] for name in owners}
    dotted = re.compile(rf"\b(?:{'|'.join(map(re.escape, schemas))})\.\w+")

    def named_in(text: str) -> set[str]:
        text = text.lower()
        found = dotted.findall(text.translate(_QUOTES)) if any(s in text for s in schemas) else ()
        return {owners[name] for name in found if name in owners}

    readers: dict[str, list[str]] = {}
    for uid, node in head.nodes.items() if owners else ():
        # Only the few files that mention such a name are parsed, to leave out their comments.
        if node.resource_type != "analysis" and named_in(node.raw_code):
            code = read(node.raw_code)
            sql = "\n".join([" ".join(code.texts), *code.strings])
            for parent in named_in(_SQL_COMMENT.sub("", sql)) - {uid, *node.parents}:
                readers.setdefault(parent, []).append(uid)
    return readers
