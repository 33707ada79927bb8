"""Which columns a unit test's fixtures name, and of which node."""

import csv
import io

from cost_pipeline.manifest import raw
from cost_pipeline.manifest.jinja import read_expression
from cost_pipeline.manifest.project import Fixture


def read_fixtures(test: raw.Node, nodes: dict[str, raw.Node]) -> tuple[Fixture, ...]:
    tested = (test.depends_on.nodes or ()) if test.depends_on else ()
    model = tested[0] if tested else None
    depends_on = nodes[model].depends_on if model in nodes and model else None
    parents = {uid: nodes[uid] for uid in (depends_on and depends_on.nodes) or () if uid in nodes}
    given = [_fixture(rows, _input(rows.input or "", model, parents)) for rows in test.given or ()]
    return (*given, *([_fixture(test.expect, model, expected=True)] if test.expect else ()))


def csv_header(text: str) -> tuple[str, ...]:
    rows = csv.reader(io.StringIO(text.lstrip("\ufeff"), newline=""))
    return tuple(name.strip() for name in next((row for row in rows if row), ()))


def _fixture(given: raw.Rows, node: str | None, *, expected: bool = False) -> Fixture:
    rows = given.rows
    if given.format == "sql":
        return Fixture(node, None, expected, sql=rows if isinstance(rows, str) else None)
    if isinstance(rows, str) and rows.strip():
        return Fixture(node, csv_header(rows), expected)
    if not rows and given.fixture:
        return Fixture(node, None, expected, file=given.fixture)
    names = (str(name) for row in rows or () if isinstance(row, dict) for name in row)
    return Fixture(node, tuple(dict.fromkeys(names)), expected)


def _input(call: str, model: str | None, parents: dict[str, raw.Node]) -> str | None:
    """The parent that `ref('x', v=2)`, `source('a', 'b')` or `this` stands for."""
    reference = read_expression(call).reference
    if reference is None or reference.function == "this":
        return model if reference else None
    if reference.function == "source":
        ending = "." + ".".join(reference.names)
        return next((u for u in parents if u.startswith("source.") and u.endswith(ending)), None)
    for uid, parent in parents.items():
        wanted = reference.version or str(parent.latest_version)
        is_named = not uid.startswith("source.") and (parent.name,) == reference.names[-1:]
        if is_named and (parent.version is None or str(parent.version) == wanted):
            return uid
    return None
