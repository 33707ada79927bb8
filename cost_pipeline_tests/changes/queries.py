"""Random queries. Each keeps a unique key and a load time, so any of them can be incremental."""

from cost_pipeline_tests.changes import expressions as ex
from cost_pipeline_tests.changes.expressions import new_name, of_kind, pick, some, weighted
from cost_pipeline_tests.changes.sandbox import Unfit
from cost_pipeline_tests.changes.shapes import (
    DAY,
    KEY,
    PREVIOUS,
    TIME,
    Item,
    Join,
    Star,
    Step,
    Style,
)


def random_style(rng):
    def chance(share):
        return rng.random() < share

    return Style(
        nested=chance(0.3),
        imports=chance(0.3),
        qualified=chance(0.35),
        quoted=chance(0.12),
        upper=chance(0.25),
        one_line=chance(0.15),
        colon_casts=chance(0.4),
        parentheses=chance(0.2),
        long_joins=chance(0.5),
        flipped_joins=chance(0.3),
        final_select=chance(0.25),
        comment=rng.choice(("", "-- amount, status and units", "/* select * from x */", "{# a #}")),
        aliases=rng.choice((("a", "b"), ("b", "a"), ("src", "other"), ("t1", "t2"))),
        cte=rng.choice(("step", "prepared", "part")),
        group_by=rng.choice(("name", "position", "all")),
    )


def random_steps(rng, sandbox, case, node, first, others):
    """One to three steps that start from the relation `first` and may bring in `others`."""
    steps, table = [], sandbox.relation(case, first)
    for _ in range(weighted(rng, {1: 5, 2: 3.5, 3: 1.5})):
        step = Step(PREVIOUS if steps else first)
        other = rng.choice(others)
        shape = weighted(rng, {_project: 6, _join: 3, _group: 1, _union: 1.2, _subquery: 1})
        shape(rng, case, step, table, other, sandbox.relation(case, other))
        steps.append(step)
        table = sandbox.output(case, node, steps)
    return steps


def _spine():
    return [Item(f"@!a.{KEY}", KEY), Item(f"@!a.{TIME}", TIME)]


def _listed(rng, columns, least):
    return [
        Item(column.sql, new_name(rng) if rng.random() < 0.2 else column.name)
        for column in some(rng, columns, min(least, len(columns)), 5)
    ]


def _star(rng, case, columns):
    star = Star("a")
    spare = rng.sample(columns, len(columns))
    if len(spare) > 2 and rng.random() < 0.3:
        star.exclude.append(spare.pop().name)
    if spare and rng.random() < 0.2:
        column = spare.pop()
        star.replace.append(Item(ex.same_kind(rng, case, column), column.name))
    if spare and rng.random() < 0.12:
        star.rename.append((spare.pop().name, new_name(rng)))
    return star


def _decorate(rng, case, step, columns):
    for _ in range(weighted(rng, {0: 3, 1: 4, 2: 2})):
        sql = ex.window(rng, columns) if rng.random() < 0.15 else ex.scalar(rng, case, columns)
        step.items.append(Item(sql, new_name(rng)))
    computed = [item.name for item in step.named if not item.sql.endswith(item.name)]
    if computed and rng.random() < 0.08:
        step.items.append(Item(f"concat({rng.choice(computed)}, '!')", new_name(rng)))
    if rng.random() < 0.05:
        step.order = of_kind(rng, columns, *ex.SCALARS).sql
    step.where += [ex.condition(rng, columns) for _ in range(weighted(rng, {0: 7, 1: 2, 2: 1}))]
    if rng.random() < 0.06:
        order = f"{of_kind(rng, columns, *ex.SCALARS).sql}, @!a.{KEY}"
        step.qualify = f"row_number() over (partition by {DAY} order by {order}) <= 6"
    step.distinct = not step.order and rng.random() < 0.05


def _project(rng, case, step, table, *_):
    columns = ex.columns_of(table)
    starred = rng.random() < 0.42
    step.items = [_star(rng, case, columns)] if starred else _spine() + _listed(rng, columns, 2)
    _decorate(rng, case, step, columns)


def _join(rng, case, step, table, other, joined):
    shared = [name for name in joined.types if name in table.types]
    left, right = ex.columns_of(table, "a", shared), ex.columns_of(joined, "b", shared)
    step.join = Join(other, rng.choice(("left", "inner")), using=rng.random() < 0.4)
    if rng.random() < 0.15:
        step.join.also = ex.condition(rng, right)
    step.items = (
        [_star(rng, case, left)] if rng.random() < 0.35 else _spine() + _listed(rng, left, 1)
    )
    if rng.random() < 0.2:
        step.items.append(Star("b", exclude=shared))
    else:
        for column in some(rng, right, 1, 2):
            step.items.append(Item(column.sql, new_name(rng) if "!" in column.sql else column.name))
    _decorate(rng, case, step, left + right)


def _group(rng, case, step, table, *_):
    columns = ex.columns_of(table)
    by = of_kind(rng, columns, "text", "bool")
    step.group = [DAY, by.sql]
    if rng.random() < 0.3:
        number = of_kind(rng, columns, *ex.NUMBERS)
        step.having = f"max({number.sql}) > {sorted(number.values)[len(number.values) // 2]}"
    step.items = [Item(f"min(@a.{KEY})", KEY), Item(f"max(@a.{TIME})", TIME)]
    for sql, name in ((DAY, new_name(rng)), (by.sql, by.name)):
        if rng.random() < 0.75:
            step.items.append(Item(sql, name, grouped=True))
    step.items += [
        Item(ex.aggregate(rng, columns), new_name(rng)) for _ in range(rng.randint(1, 3))
    ]


def _union(rng, case, step, table, other, second):
    """Odd keys come from one branch and even keys from the other."""
    if TIME not in second.types:
        raise Unfit
    step.operator = weighted(rng, {"union all": 5, "union": 1, "union all by name": 2})
    step.where = [f"@a.{KEY} % 2 = 0"]
    step.union = Step(other, where=[f"@a.{KEY} % 2 = 1"])
    columns = ex.columns_of(table)
    if rng.random() < 0.45:
        step.items = [Star("a")]
        if step.operator.endswith("name"):
            step.union.items = [Star("a")]
        else:
            step.union.source = step.source
            step.union.items = [Item(f"@a.{name}", name) for name in table.types]
        return
    step.items, step.union.items = _spine(), _spine()
    for column in some(rng, [column for column in columns if column.kind in ex.SCALARS], 2, 3):
        twin = pick(rng, (c for c in ex.columns_of(second) if c.kind == column.kind))
        step.items.append(Item(column.sql, column.name))
        step.union.items.append(Item(twin.sql, column.name))


def _subquery(rng, case, step, table, other, second):
    _project(rng, case, step, table)
    if rng.random() < 0.5:
        step.items.append(Item(ex.lookup(rng, other, second), new_name(rng)))
    else:
        step.where.append(ex.membership(rng, other, second))


def add_new_rows_filter(rng, node, *, overlap):
    """Keep old rows out of an incremental run. With `overlap`, the last day may be read again."""
    this = "from {{ this }}"
    last_day = f"(select max(cast[{TIME}|date]) {this})"
    forms = [f"{DAY} > {last_day}"] + [f"{DAY} >= {last_day}"] * 2 * overlap
    if not any(step.group or " over (" in repr(step) for step in node.steps):
        forms += [f"@!a.{TIME} > (select max({TIME}) {this})"] * 4
        forms += [
            f"@!a.{TIME} > (select coalesce(max(seen.{TIME}), '1900-01-01') {this} as seen)",
            f"@!a.{KEY} > (select max({KEY}) {this})",
            f"@!a.{KEY} not in (select {KEY} {this})",
        ]
    last_union = max((place for place, step in enumerate(node.steps) if step.union), default=0)
    step = rng.choice(node.steps[last_union:])
    step.new_rows = rng.choice(forms)
    if step.union:
        step.union.new_rows = step.new_rows
