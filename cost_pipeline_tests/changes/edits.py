"""Edits to what a case computes. None knows whether it is harmful: dbt decides that."""

import re
from copy import deepcopy

from cost_pipeline_tests.changes import expressions as ex
from cost_pipeline_tests.changes.expressions import new_name, pick
from cost_pipeline_tests.changes.sandbox import Unfit
from cost_pipeline_tests.changes.shapes import KEY, TIME, Item, substitute
from cost_pipeline_tests.changes.sources import WORDS

_OTHER_TYPES = {
    "int": ("bigint", "bigint", "decimal(18,2)", "double", "varchar"),
    "decimal": ("decimal(18,4)", "double", "integer"),
    "date": ("timestamp", "varchar"),
    "timestamp": ("date",),
    "bool": ("integer",),
}


def _any_output(editor, node, step):
    names = list(editor.after(node, step).types)
    spine_too = editor.rng.random() < 0.25
    return pick(editor.rng, (name for name in names if spine_too or name not in (KEY, TIME)))


def _star_of(editor, node, step, name):
    tables = editor.inputs(node, step)
    stars = [s for s in step.stars if name in tables[s.side].types and name not in s.exclude]
    return pick(editor.rng, stars)


def _maybe_update_contracts(editor, nodes):
    contracted = [node for node in nodes if node.contract]
    if not contracted or editor.rng.random() < 0.45:
        return ""
    tables = editor.sandbox.build(editor.case)
    for node in contracted:
        if table := tables[node.label]:
            node.contract = {name: data_type.lower() for name, data_type in table.types.items()}
    return ", contracts updated"


def _after_new_columns(editor, node):
    return _maybe_update_contracts(editor, [node, *editor.case.descendants(node)])


def drop_column(editor, node=None):
    node = node or editor.any_query()
    step = editor.any_step(node)
    name = _any_output(editor, node, step)
    if any(item.name == name for item in step.named):
        both = step.union and editor.rng.random() < 0.7
        for select in (step, step.union) if both else (step,):
            select.items = [item for item in select.items if getattr(item, "name", "") != name]
    else:
        star = _star_of(editor, node, step, name)
        star.exclude.append(name)
        star.replace = [item for item in star.replace if item.name != name]
    if editor.rng.random() < 0.5:
        node.tests = [test for test in node.tests if test[0] != name]
    return f"drop {name} in {node.label}" + _after_new_columns(editor, node)


def add_column(editor, node=None):
    rng, node = editor.rng, node or editor.any_query()
    step = editor.any_step(node)
    columns, name = editor.visible(node, step), new_name(rng)
    if rng.random() < 0.3:
        # A name that a reader also gets from elsewhere.
        readers = editor.case.descendants(node)
        other = pick(rng, (p for reader in readers for p in reader.parents if p != node.name))
        name = pick(rng, ex.columns_of(editor.sandbox.relation(editor.case, other))).name
    if name in editor.after(node, step).types:
        raise Unfit
    sql = ex.aggregate(rng, columns) if step.group else ex.scalar(rng, editor.case, columns)
    last = step.union or rng.random() < 0.6
    step.items.insert(len(step.items) if last else rng.randrange(len(step.items)), Item(sql, name))
    if step.union and rng.random() < 0.7:
        step.union.items.append(Item("null", name))
    return f"add {name} to {node.label}" + _after_new_columns(editor, node)


def rename_column(editor, node=None):
    """Rename an output, and follow it in all, some or none of the nodes below."""
    rng, follow = editor.rng, node is None
    node = node or editor.any_query()
    step = node.steps[-1]
    old, new = _any_output(editor, node, step), new_name(rng)
    if any(item.name == old for item in step.named):
        new = old.upper() if rng.random() < 0.08 else new
        for item in step.named + (step.union.named if step.union else []):
            item.name = new if item.name == old else item.name
    else:
        _star_of(editor, node, step, old).rename.append((old, new))
    editor.after(node, step)
    care = rng.choice((0, 0.6, 1, 1)) if follow and old not in (KEY, TIME) else 0
    word = rf"\b{old}\b"
    for part in ("config", "tests", "contract", "assertion", "described"):
        if rng.random() < care:
            setattr(node, part, substitute(getattr(node, part), word, new))
    if node.unit_test and rng.random() < care:
        node.unit_test.expect = substitute(node.unit_test.expect, word, new)
    followed = []
    for reader in editor.case.descendants(node):
        if rng.random() < care:
            followed.append(reader.label)
            if _follow_rename(rng, reader, old, new):
                break
    return f"rename {old} to {new} in {node.label}, followed in {followed or 'none'}"


def _follow_rename(rng, reader, old, new):
    """Update a reader. Says whether it keeps the old name in its own output."""
    keeps = [item for item in reader.steps[-1].named if item.name == old]
    word = rf"\b{old}\b"
    if not keeps or reader.steps[-1].union or rng.random() < 0.3:
        substitute(reader, word, new)
        return False
    substitute(reader.steps, word, new)
    keeps[0].name = old
    if reader.unit_test:
        reader.unit_test.given = substitute(reader.unit_test.given, word, new)
    return True


def retype_column(editor, node=None):
    node = node or editor.any_query()
    item, kind = editor.item(node, editor.any_step(node))
    data_type = pick(editor.rng, _OTHER_TYPES.get(kind, ()))
    before = editor.after(node, node.steps[-1]).types
    item.sql = f"cast[{item.sql}|{data_type}]"
    if editor.after(node, node.steps[-1]).types == before:
        raise Unfit
    return f"cast {item.name} to {data_type} in {node.label}" + _after_new_columns(editor, node)


def rename_struct_field(editor):
    items = [(n, item) for n in editor.case.queries for step in n.steps for item in step.named]
    fields = [(n, i, f) for n, i in items for f in re.findall(r"(\w+)(?: :=|': )", i.sql)]
    node, item, field = pick(editor.rng, fields)
    item.sql = re.sub(rf"\b{field}\b", new_name(editor.rng), item.sql)
    return f"rename the field {item.name}.{field} in {node.label}"


def reorder_columns(editor):
    node = editor.any_query()
    step = editor.any_step(node)
    if step.union or len(step.items) < 2:
        raise Unfit
    # A union by position below would put values of one type into a column of another.
    before = editor.sandbox.build(editor.case)
    first, second = editor.rng.sample(range(len(step.items)), 2)
    step.items[first], step.items[second] = step.items[second], step.items[first]
    for label, table in editor.sandbox.build(editor.case).items():
        if before[label] and not (table and table.types == before[label].types):
            raise Unfit
    return f"reorder the columns of {node.label}"


def change_formula(editor):
    rng, node = editor.rng, editor.any_query()
    step = editor.any_step(node)
    item, kind = editor.item(node, step)
    alike = [c.sql for c in editor.visible(node, step) if c.kind == kind and c.sql != item.sql]
    forms = [ex.same_kind(rng, editor.case, ex.Column(item.name, f"({item.sql})", kind, []))] * 2
    forms += [] if step.group else alike[:1]
    swaps = {" + ": " - ", " * ": " + ", "max(": "min(", "sum(": "max(", "lag(": "lead("}
    forms += [item.sql.replace(old, new, 1) for old, new in swaps.items() if old in item.sql]
    before = editor.old_content()
    reached = editor.reached_by(before, [(item, kind)])
    item.sql = rng.choice(forms)
    editor.after(node, step)
    editor.require_altered(before, reached)
    return f"change the formula of {item.name} in {node.label}"


def _alter_shared(editor, name, change):
    """Change a macro or a var, and make sure that every use of it shows the change."""
    case = editor.case
    callers = [name, *(macro for macro, body in case.macros.items() if name in body)]
    items = [
        (item, editor.after(node, step).kind(item.name))
        for node in case.queries
        for step in node.steps
        for item in step.named + [item for star in step.stars for item in star.replace]
        if any(caller in item.sql for caller in callers)
    ]
    before = editor.old_content()
    reached = editor.reached_by(before, items)
    change()
    editor.require_altered(before, reached)


def change_macro(editor):
    macros = editor.case.macros
    name = pick(editor.rng, macros)
    twice = macros[name].replace("{{ value }}", macros[name])
    _alter_shared(editor, name, lambda: macros.update({name: twice}))
    return f"change the macro {name}"


def change_var(editor):
    variables = editor.case.variables
    name = pick(editor.rng, variables)
    _alter_shared(editor, name, lambda: variables.update({name: variables[name] + 11}))
    return f"change the var {name}"


def change_rows(editor):
    rng, node = editor.rng, editor.any_query()
    step = editor.any_step(node)
    condition = ex.condition(rng, editor.visible(node, step))
    before = editor.old_content()
    if step.join and rng.random() < 0.6:
        step.join.kind = "inner" if step.join.kind == "left" else "left"
        what = f"make a join {step.join.kind}"
    elif step.where and not step.union and rng.random() < 0.6:
        step.where.pop(rng.randrange(len(step.where)))
        what = "remove a condition"
    else:
        step.where.append(condition)
        what = "add a condition"
    editor.require_altered(before, [n.label for n in (node, *editor.case.descendants(node))])
    return f"{what} in {node.label}"


def bypass_parent(editor):
    """Read what a parent reads, in place of the parent."""
    case = editor.case
    plain = {node.name: node for node in case.models if not node.version}
    node = pick(editor.rng, (n for n in case.queries if n.steps[0].source in plain))
    parent = plain[node.steps[0].source]
    if node.unit_test or "relationships" in repr(node.tests):
        raise Unfit
    node.steps[0].source = parent.steps[0].source
    return f"read {node.steps[0].source} in place of {parent.name} in {node.label}"


def change_seed(editor):
    rng = editor.rng
    seed = pick(rng, (node for node in editor.case.nodes if node.kind == "seed"))
    name, new = rng.choice(list(seed.rows[0])[1:]), new_name(rng)
    what = rng.choice(("add", "drop", "rename", "values", "values"))
    before = editor.old_content()
    for row in seed.rows:
        if what == "add":
            row[new] = rng.choice(WORDS)
        elif what == "drop":
            del row[name]
        elif what == "values":
            row[name] = rng.randrange(2, 300) if isinstance(row[name], int) else rng.choice(WORDS)
    if what == "rename":
        seed.rows = substitute(seed.rows, rf"^{name}$", new)
    if what == "values":
        editor.require_altered(before, [node.label for node in editor.case.descendants(seed)])
    return f"{what} ({name}) in the seed {seed.name}"


def release_version(editor):
    case = editor.case
    first = pick(editor.rng, (n for n in case.nodes if n.version))
    if sum(node.name == first.name for node in case.nodes) > 1:
        raise Unfit
    second = deepcopy(first)
    second.version = 2
    case.nodes.insert(case.nodes.index(first) + 1, second)
    edit = editor.rng.choice((drop_column, drop_column, add_column, rename_column, retype_column))
    what = edit(editor, second)
    case.latest[first.name] = editor.rng.choice((1, 2, 2, 2))
    return f"add version 2 (latest is {case.latest[first.name]}): {what}"
