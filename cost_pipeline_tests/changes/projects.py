"""The random base of a case: a few nodes, with configs, contracts and tests that pass."""

from contextlib import suppress
from copy import deepcopy

from cost_pipeline_tests.changes import expressions as ex
from cost_pipeline_tests.changes.expressions import new_name, of_kind, some, weighted
from cost_pipeline_tests.changes.queries import add_new_rows_filter, random_steps, random_style
from cost_pipeline_tests.changes.sandbox import Unfit, literal
from cost_pipeline_tests.changes.shapes import KEY, TIME, Case, Node, UnitTest
from cost_pipeline_tests.changes.sources import KEYS, MERGE_DAY, SOURCES, WORDS

ON_SCHEMA_CHANGE = (None, "ignore", "fail", "append_new_columns", "sync_all_columns")
STRATEGIES = (None, "delete+insert", "append", "merge")
_ATTEMPTS = 200


def retry(attempt):
    for _ in range(_ATTEMPTS):
        with suppress(Unfit):
            return attempt()
    raise Unfit


def random_case(rng, sandbox, name):
    case = Case(name)
    if rng.random() < 0.15:
        case.nodes.append(_seed(rng, f"{name}_seed"))
        sandbox.store(case, case.nodes[0])
    count = weighted(rng, {2: 4, 3: 4, 4: 2})
    for number in range(1, count + 1):
        kinds = {"view": 3, "table": 2, "incremental": 1.5 if number == 1 else 6}
        kinds |= {"snapshot": 1.3} if number == count else {"ephemeral": 1.5}
        if sandbox.engine == "postgres":
            kinds |= {"materialized_view": 2} | ({"snapshot": 3} if number == count else {})
        case = with_node(rng, sandbox, case, f"{name}_m{number}", weighted(rng, kinds))
    return case


def with_node(rng, sandbox, case, name, kind):
    """A copy of the case with one more node at its end."""

    def attempt():
        grown = deepcopy(case)
        node = Node(name, kind, style=random_style(rng))
        models = [model.name for model in grown.models]
        seeds = [seed.name for seed in grown.nodes if seed.kind == "seed"]
        first = rng.choice(models + models[-1:] * 3 or list(SOURCES))
        others = [other for other in [*SOURCES, *models * 4, *seeds * 12] if other != first]
        others.append(first)
        node.steps = random_steps(rng, sandbox, grown, node, first, others)
        if seeds and len(models) == 1 and seeds[0] not in node.parents + grown.models[0].parents:
            raise Unfit
        table = sandbox.store(grown, node)
        if not table or not _is_rich(table):
            raise Unfit
        node.pinned = rng.random() < 0.35
        if kind == "incremental":
            make_incremental(rng, node, table)
        elif kind == "snapshot":
            configure_snapshot(rng, node, table)
        if kind in ("view", "table", "incremental") and rng.random() < 0.08:
            node.version = grown.latest[name] = 1
            sandbox.store(grown, node)
        grown.nodes.append(node)
        _add_guards(rng, sandbox, grown, node, table)
        return grown

    return retry(attempt)


def _is_rich(table):
    """Whether there are enough columns, old rows and new rows for an edit to show."""
    days = [loaded.date() for loaded in table.values(TIME)]
    columns = ex.columns_of(table)
    return (
        len(set(days)) == 5
        and sum(day < MERGE_DAY for day in days) >= 12
        and len(table.types) - 2 == len(columns) >= 2
    )


def _seed(rng, name):
    makers = [lambda: rng.randrange(2, 300), lambda: rng.choice(WORDS)]
    columns = {new_name(rng): maker for maker in [*makers, rng.choice(makers)]}
    keys = [key for key in KEYS if rng.random() > 0.1]
    rows = [{KEY: key} | {column: make() for column, make in columns.items()} for key in keys]
    return Node(name, "seed", rows=rows)


def _complete(table):
    columns = ex.columns_of(table)
    return [c for c in columns if len(c.values) == len(table.rows) and c.kind in ex.SCALARS]


def make_incremental(rng, node, table):
    """Configure a node so that its incremental runs equal its full refresh."""
    strategy = rng.choice(STRATEGIES)
    keyed = strategy == "merge" or (strategy != "append" and rng.random() < 0.7)
    node.kind = "incremental"
    node.config |= {
        "incremental_strategy": strategy,
        "on_schema_change": rng.choice(ON_SCHEMA_CHANGE + ON_SCHEMA_CHANGE[2:]),
    }
    if keyed:
        wider = [[KEY, column.name] for column in _complete(table)[:1]]
        node.config["unique_key"] = rng.choice([KEY, KEY, KEY, [KEY], [KEY, TIME], *wider])
    if strategy == "merge" and rng.random() < 0.25:
        option = rng.choice(("merge_update_columns", "merge_exclude_columns"))
        node.config[option] = [column.name for column in some(rng, ex.columns_of(table), 1, 2)]
    if rng.random() < 0.04:
        node.config["full_refresh"] = True
    if not keyed or rng.random() < 0.72:
        add_new_rows_filter(rng, node, overlap=keyed)


def configure_snapshot(rng, node, table):
    watched = [column.name for column in some(rng, ex.columns_of(table), 1, 2)]
    node.config = {"unique_key": KEY} | rng.choice(
        (
            {"strategy": "timestamp", "updated_at": TIME},
            {"strategy": "check", "check_cols": watched},
            {"strategy": "check", "check_cols": "all"},
        )
    )


def may_have_contract(node):
    if node.kind == "incremental":
        return node.config.get("on_schema_change") in ("fail", "append_new_columns")
    return node.kind in ("view", "table")


def _add_guards(rng, sandbox, case, node, table):
    # dbt refuses a Slim CI compile outright when a versioned model breaks its contract.
    if may_have_contract(node) and not node.version and rng.random() < 0.16:
        node.contract = {name: data_type.lower() for name, data_type in table.types.items()}
    if rng.random() < 0.2:
        node.described = {column.name: "A column." for column in some(rng, ex.columns_of(table))}
    if rng.random() < 0.25:
        node.tests.append(generic_test(rng, node, table))
    if rng.random() < 0.07:
        column = of_kind(rng, ex.columns_of(table), *ex.SCALARS)
        node.assertion = f"cast({column.name} as varchar) = 'never'"
    plain = {other.name for other in case.nodes if other.kind != "ephemeral" and not other.version}
    if node in case.models and node.kind != "ephemeral" and rng.random() < 0.09:
        if {node.name, *node.parents} <= plain | SOURCES.keys():
            node.unit_test = _unit_test(rng, sandbox, case, node)


def generic_test(rng, node, table):
    column = of_kind(rng, ex.columns_of(table), *ex.SCALARS)
    scoped = {"config": {"where": f"{column.name} is not null"}}
    tests = [(KEY, "unique"), (KEY, {"not_null": scoped})]
    tests += [(complete.name, "not_null") for complete in _complete(table)[:3]]
    tests.append((column.name, {"unique": {"config": {"severity": "warn"}}}))
    if column.kind == "text":
        values = {"arguments": {"values": sorted(set(column.values))}}
        tests.append((column.name, {"accepted_values": values}))
    parent = node.steps[0].source
    if parent not in SOURCES and not any(step.union for step in node.steps):
        target = {"arguments": {"to": f"ref('{parent}')", "field": KEY}}
        tests.append((KEY, {"relationships": target}))
    return rng.choice(tests)


def _unit_test(rng, sandbox, case, node):
    """One input row for each parent, and whatever the model makes of them."""
    given, stand_ins = {}, {}
    key = rng.choice(sandbox.relation(case, node.name).values(KEY))
    for parent in node.parents:
        table = sandbox.relation(case, parent)
        if key not in table.values(KEY):
            raise Unfit
        whole = dict(zip(table.types, table.rows[table.values(KEY).index(key)], strict=True))
        row = {
            name: value if isinstance(value, int) else str(value)
            for name, value in whole.items()
            if value is not None and table.kind(name) in ex.SCALARS
            if name in (KEY, TIME) or rng.random() < 0.7
        }
        cells = (
            f"cast({literal(row[name]) if name in row else 'null'} as {data_type}) as {name}"
            for name, data_type in table.types.items()
        )
        given[parent], stand_ins[parent] = [row], f"(select {', '.join(cells)})"
    result = sandbox.read(sandbox.sql(case, node, stand_ins=stand_ins))
    if len(result.rows) != 1:
        raise Unfit
    shown = [name for name in result.types if result.kind(name) in ("int", "text")]
    return UnitTest(given, [{name: result.values(name)[0] for name in some(rng, shown, 1, 2)}])
