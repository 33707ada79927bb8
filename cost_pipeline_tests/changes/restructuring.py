"""Edits to how a case is written, configured or laid out, which keep its full refresh the same."""

import re
from dataclasses import fields

from cost_pipeline_tests.changes.expressions import new_name, pick
from cost_pipeline_tests.changes.projects import (
    ON_SCHEMA_CHANGE,
    STRATEGIES,
    configure_snapshot,
    generic_test,
    make_incremental,
    may_have_contract,
    with_node,
)
from cost_pipeline_tests.changes.queries import add_new_rows_filter, random_style
from cost_pipeline_tests.changes.sandbox import Unfit
from cost_pipeline_tests.changes.shapes import (
    KEY,
    PREVIOUS,
    TIME,
    Item,
    Node,
    Star,
    Step,
    substitute,
)

_SYNONYMS = {"integer": "int", "varchar": "text", "bigint": "int8", "boolean": "bool"}


def restyle(editor):
    node, other = editor.any_query(), random_style(editor.rng)
    differing = [f.name for f in fields(other) if vars(other)[f.name] != vars(node.style)[f.name]]
    chosen = [name for name in differing if editor.rng.random() < 0.5]
    vars(node.style).update({name: vars(other)[name] for name in chosen})
    return f"restyle {node.label}: {', '.join(chosen)}"


def expand_star(editor):
    node = editor.any_query()
    step = editor.any_step(node)
    star = pick(editor.rng, step.stars)
    replaced, renamed = {item.name: item.sql for item in star.replace}, dict(star.rename)
    place = step.items.index(star)
    step.items[place : place + 1] = [
        Item(replaced.get(name, f"@!{star.side}.{name}"), renamed.get(name, name))
        for name in editor.inputs(node, step)[star.side].types
        if name not in star.exclude
    ]
    return f"list the columns of a star in {node.label}"


def add_idle_step(editor):
    node = editor.any_query()
    listed = [Item(f"@a.{name}", name) for name in editor.after(node, node.steps[-1]).types]
    node.steps.append(Step(PREVIOUS, editor.rng.choice(([Star("a")], listed))))
    return f"wrap {node.label} in another select"


def reword_clauses(editor):
    node = editor.any_query()
    step = pick(editor.rng, (step for step in node.steps if step.join or step.where))
    step.where = [part.replace(" <> ", " != ") for part in reversed(step.where)]
    if step.join:
        step.join.using = not step.join.using
    return f"reword a join or reorder conditions in {node.label}"


def extract_macro(editor):
    node, case = editor.any_query(), editor.case
    item = pick(editor.rng, (item for item in editor.any_step(node).named if not item.grouped))
    columns = re.findall(r"@!?[ab]\.\w+", item.sql)
    if len(columns) != 1 or item.sql == columns[0] or re.search(r"cast\[|<<|{", item.sql):
        raise Unfit
    name = f"{case.name}_{new_name(editor.rng)}"
    case.macros[name] = item.sql.replace(columns[0], "{{ value }}")
    item.sql = f"{{{{ {name}('{columns[0]}') }}}}"
    return f"move {item.name} of {node.label} into a macro"


def extract_var(editor):
    node, case = editor.any_query(), editor.case
    item = pick(editor.rng, (i for i in editor.any_step(node).named if re.search(r" \d$", i.sql)))
    name = f"{case.name}_{new_name(editor.rng)}"
    case.variables[name] = int(item.sql[-1])
    item.sql = f"{item.sql[:-1]}{{{{ var('{name}') }}}}"
    return f"move a number in {item.name} of {node.label} into a var"


def extract_model(editor):
    rng, case = editor.rng, editor.case
    node = editor.any_query(n for n in case.queries if len(n.steps) > 1 and not n.unit_test)
    if node.steps[0].new_rows or (node.steps[1].union and node.steps[1].union.source == PREVIOUS):
        raise Unfit
    kind = rng.choice(("ephemeral", "view", "table"))
    name = f"{case.name}_{new_name(rng)}"
    part = Node(name, kind, [node.steps.pop(0)], random_style(rng), pinned=node.pinned)
    node.steps[0].source = name
    case.nodes.insert(next(i for i, n in enumerate(case.nodes) if n.name == node.name), part)
    return f"move the first step of {node.label} into a new {kind}"


def switch_materialization(editor):
    rng, node = editor.rng, editor.any_query(editor.case.models)
    was, kind = (
        node.kind,
        pick(rng, (k for k in ("view", "table", "incremental") if k != node.kind)),
    )
    node.kind, node.config = kind, {}
    for step in node.selects:
        step.new_rows = ""
    if kind == "incremental":
        if rng.random() < 0.75:
            make_incremental(rng, node, editor.after(node, node.steps[-1]))
        if node.contract and not may_have_contract(node):
            raise Unfit
    return f"turn {node.label} from {was} into {kind}"


def change_kind(editor):
    """To or from a materialized view or a snapshot, under the same name."""
    rng, node = editor.rng, editor.any_query()
    kinds = ("view", "table", "incremental", "materialized_view", "snapshot")
    was, kind = node.kind, pick(rng, (kind for kind in kinds if kind != node.kind))
    if {was, kind}.isdisjoint(kinds[3:]) or node.version or node.contract or node.unit_test:
        raise Unfit
    node.kind, node.config = kind, {}
    for step in node.selects:
        step.new_rows = ""
    if kind in ("incremental", "snapshot"):
        configure = make_incremental if kind == "incremental" else configure_snapshot
        configure(rng, node, editor.after(node, node.steps[-1]))
    return f"turn {node.label} from {was} into {kind}"


def index_materialized_view(editor):
    node = editor.any_query(n for n in editor.case.nodes if n.kind == "materialized_view")
    on_change = editor.rng.choice(("apply", "fail"))
    node.config |= {"indexes": [{"columns": [KEY]}], "on_configuration_change": on_change}
    return f"index {node.label}, under {on_change}"


def reconfigure_incremental(editor):
    rng = editor.rng
    node = editor.any_query(node for node in editor.case.nodes if node.kind == "incremental")
    option, values = rng.choice(
        (
            ("on_schema_change", ON_SCHEMA_CHANGE),
            ("incremental_strategy", STRATEGIES),
            ("unique_key", (None, None, KEY, [KEY, TIME])),
        )
    )
    node.config[option] = pick(rng, (value for value in values if value != node.config.get(option)))
    if node.contract and not may_have_contract(node):
        raise Unfit
    return f"set {option} of {node.label} to {node.config[option]}"


def change_new_rows_filter(editor):
    node = editor.any_query(node for node in editor.case.nodes if node.kind == "incremental")
    filtered = any(step.new_rows for step in node.steps)
    for step in node.selects:
        step.new_rows = ""
    if filtered and editor.rng.random() < 0.6:
        return f"remove the is_incremental() filter of {node.label}"
    add_new_rows_filter(editor.rng, node, overlap=True)
    return f"give {node.label} another is_incremental() filter"


def edit_properties(editor):
    rng, node = editor.rng, editor.any_query()
    table = editor.after(node, node.steps[-1])
    what = rng.choice(("tags", "descriptions", "folder", "tests", "contract"))
    if what == "tags":
        node.config["tags"] = [new_name(rng)]
    elif what == "descriptions":
        node.described = {rng.choice(list(table.types)): "Reworded."}
    elif what == "folder":
        node.folder = "marts"
    elif what == "tests":
        node.tests = [] if node.tests else [generic_test(rng, node, table)]
    elif may_have_contract(node) and not node.version:
        types = {name: data_type.lower() for name, data_type in table.types.items()}
        node.contract = {name: _SYNONYMS.get(spelt, spelt) for name, spelt in types.items()}
    else:
        raise Unfit
    return f"edit the {what} of {node.label}"


def add_model(editor):
    name = f"{editor.case.name}_{new_name(editor.rng)}"
    kind = editor.rng.choice(("view", "table", "incremental", "snapshot"))
    if any(node.version == 2 or "enabled" in node.config for node in editor.case.nodes):
        raise Unfit
    editor.case = with_node(editor.rng, editor.sandbox, editor.case, name, kind)
    return f"add the {kind} {name}"


def remove_or_rename_model(editor):
    case = editor.case
    node = pick(editor.rng, (node for node in case.queries if not node.version))
    if not case.descendants(node) and len(case.queries) > 1:
        if not node.unit_test and editor.rng.random() < 0.3:
            node.config["enabled"] = False
            return f"disable {node.name}"
        case.nodes.remove(node)
        return f"delete {node.name}"
    old = node.name
    substitute(case.nodes, rf"\b{old}\b", f"{case.name}_{new_name(editor.rng)}")
    return f"rename the model {old} to {node.name}"
