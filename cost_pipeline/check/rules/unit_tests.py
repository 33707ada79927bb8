"""Unit test fixtures. dbt refuses one that names a column which its node does not have."""

from collections.abc import Iterator

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.reasons import FIXTURE_NOT_READ, NOT_IN_CATALOG
from cost_pipeline.check.rules.rule import Entry, Rule, listed
from cost_pipeline.manifest.project import Fixture, Node
from cost_pipeline.sql.shapes import Shape

UNIT_TEST_FIXTURE = Rule(
    "unit_test_fixture",
    "fails",
    "edit_test",
    "A fixture names a missing column, or one in SQL lacks a column that the model reads.",
)
UNIT_TEST_INPUT = Rule("unit_test_input", "fails", "edit_test", "A new parent has no fixture.")
UNIT_TEST_INPUT_KIND = Rule(
    "unit_test_input_kind",
    "fails",
    "edit_test",
    "A fixture stands in for a relation whose columns dbt cannot list, such as a materialized "
    "view on Postgres.",
)


def broken_fixtures(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    for test in comparison.head.nodes.values() if comparison.edits else ():
        if not test.fixtures:
            continue
        old = comparison.base.nodes.get(test.unique_id)
        for fixture in test.fixtures:
            yield from _fixture(context, test, old, fixture)
        yield from _inputs_without_columns(context, test, old)
        yield from _inputs_without_fixture(context, test, old)


def _fixture(context: Context, test: Node, old: Node | None, fixture: Fixture) -> Iterator[Entry]:
    uid, is_edited = fixture.node, test.unique_id in context.comparison.edits
    if fixture.sql and not fixture.expected:
        yield from _query_fixture(context, test, old, fixture)
        return
    forecast = context.forecasts.get(uid or "")
    lost = forecast and (forecast.diff.removed if fixture.expected else forecast.table.removed)
    if uid is None or (forecast and forecast.sql.doubt) or not (lost or is_edited):
        return
    if fixture.columns is None:
        if (
            forecast
            and lost
            and (fixture.sql is None or any(k in fixture.sql.lower() for k in lost))
        ):
            message = f"Its fixture for {context.name(uid)} could not be read."
            yield from FIXTURE_NOT_READ.entries(test.unique_id, forecast.blamed(*lost), message)
        return
    # Expected rows are held against the model's query, and given ones against the stored table.
    shape = forecast.sql.after if forecast and fixture.expected else None
    shape = shape or context.comparison.shapes.of("head", uid)
    missing = _missing(fixture, shape)
    for before in old.fixtures if old else ():
        if (before.node, before.expected) == (uid, fixture.expected):
            missing -= _missing(before, context.comparison.shapes.of("base", uid))
    if not missing:
        return
    names = sorted(missing)
    causes = (
        forecast.blamed(*names) if forecast and missing & forecast.diff.keys else {test.unique_id}
    )
    if not shape.trusted and not missing & {*shape.known_absent, *(lost or ())}:
        message = f"The catalog does not list {listed(names)}, which its fixture names."
        yield from NOT_IN_CATALOG.entries(test.unique_id, causes, message)
        return
    part = "expects" if fixture.expected else "is given"
    message = (
        f"{context.name(test.unique_id)} {part} {listed(names)}, which {context.name(uid)} lacks."
    )
    fix = f"Take {listed(names)} out of the fixture, or rename it there."
    yield from UNIT_TEST_FIXTURE.findings(test, causes, message, fix, names)


def _query_fixture(
    context: Context, test: Node, old: Node | None, given: Fixture
) -> Iterator[Entry]:
    """dbt fills in no columns for a fixture in SQL, so it must hold all that the model reads."""
    comparison, model = context.comparison, test.parents[0]
    if model not in comparison.edits and test.unique_id not in comparison.edits:
        return

    def lacks(side: Side, fixture: Fixture) -> set[str]:
        bound = comparison.bound(side, model)
        rows = comparison.shapes.bind(side, test, fixture.sql or "", is_deployed=False)
        if bound is None or isinstance(rows, str):
            return set()
        full = (comparison.statements.own(side, model).full or "").lower()
        read = (key for uid, key in bound.uses if uid == fixture.node and key in full)
        return {key for key in read if not rows.shape.find(key)}

    befores = (f for f in old.fixtures if f.node == given.node and f.sql) if old else ()
    if missing := sorted(lacks("head", given).difference(*(lacks("base", f) for f in befores))):
        name = context.name(test.unique_id)
        cause = model if model in comparison.edits else test.unique_id
        message = f"{name} gives no {listed(missing)}, which {context.name(model)} reads."
        fix = f"Add {listed(missing)} to the fixture's SQL."
        yield from UNIT_TEST_FIXTURE.findings(test, [cause], message, fix, missing)


def _missing(fixture: Fixture, shape: Shape) -> set[str]:
    keys = (name.strip('`"').lower() for name in fixture.columns or ())
    return {key for key in keys if not shape.find(key)}


def _inputs_without_columns(context: Context, test: Node, old: Node | None) -> Iterator[Entry]:
    """dbt takes a fixture's types from the input's relation, unless the fixture is SQL."""
    comparison, adapter = context.comparison, context.adapter
    kinds = adapter.lists_no_columns_of if adapter.is_exact else ()

    def unlisted(unit_test: Node | None, nodes: dict[str, Node]) -> set[str]:
        given = (f for f in unit_test.fixtures if not f.expected) if unit_test else ()
        inputs = nodes.keys() & {f.node for f in given if f.columns is not None or f.file}
        return {uid for uid in inputs if nodes[uid].config.materialized in kinds}

    before, after = comparison.base.nodes, comparison.head.nodes
    for uid in sorted(unlisted(test, after) - unlisted(old, before)) if kinds else ():
        kind = after[uid].config.materialized
        was_so = uid in before and before[uid].config.materialized == kind
        message = (
            f"{context.name(test.unique_id)} gives rows for {context.name(uid)}, but dbt finds no "
            f"columns in a {kind.replace('_', ' ')}."
        )
        fix = "Write that fixture with `format: sql`."
        cause = test.unique_id if was_so else uid
        yield from UNIT_TEST_INPUT_KIND.findings(test, [cause], message, fix)


def _inputs_without_fixture(context: Context, test: Node, old: Node | None) -> Iterator[Entry]:
    comparison, model = context.comparison, test.parents[0] if test.parents else ""
    if model not in comparison.edits and test.unique_id not in comparison.edits:
        return

    def unmocked(unit_test: Node | None, nodes: dict[str, Node]) -> set[str]:
        if unit_test is None or model not in nodes:
            return set()
        parents = {uid for uid in nodes[model].parents if not uid.startswith("function.")}
        return parents - {fixture.node for fixture in unit_test.fixtures}

    missing = unmocked(test, comparison.head.nodes) - unmocked(old, comparison.base.nodes)
    if missing:
        names = listed(map(comparison.label, sorted(missing)))
        message = (
            f"{context.name(test.unique_id)} has no `given` for {names}, which its model reads."
        )
        cause = model if model in comparison.edits else test.unique_id
        yield from UNIT_TEST_INPUT.findings(test, [cause], message, "Add that input.")
