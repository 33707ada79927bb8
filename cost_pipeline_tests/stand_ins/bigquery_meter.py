"""Finds which columns and partitions of which tables a GoogleSQL query reads."""

from dataclasses import dataclass

from sqlglot import exp

_CLAUSES = ("where", "group", "having", "qualify", "order", "windows", "joins", "laterals")


@dataclass
class Scan:
    table: str
    columns: set[str]
    filters: list[exp.Expression]
    """Constant conditions on this table alone, over bare column names."""


def scans(query, wanted=None, filters=()):
    """Walk a qualified query with no views or CTEs, of which a reader needs `wanted` columns."""
    while isinstance(query, exp.Subquery | exp.Paren):
        query = query.this
    if isinstance(query, exp.Table):
        yield Scan(query.name, set(wanted or ()), list(filters))
    elif isinstance(query, exp.SetOperation):
        yield from _set_operation(query, wanted, filters)
    elif isinstance(query, exp.Select):
        yield from _select(query, wanted, filters)


def conjuncts(condition):
    condition = condition and condition.unnest()
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition] if condition else []


def filters_on(alias, conditions):
    """The conditions that name only `alias`. One with a subquery prunes nothing."""
    return [
        condition.transform(lambda n: exp.column(n.name) if isinstance(n, exp.Column) else n)
        for condition in conditions
        if {column.table for column in condition.find_all(exp.Column)} == {alias}
        and not condition.find(exp.Select, exp.AggFunc, exp.Window)
    ]


def _set_operation(query, wanted, filters):
    if query.args.get("distinct") or not isinstance(query, exp.Union):
        wanted = None
    for side in (query.left, query.right):
        names = dict(zip(query.named_selects, side.unnest().named_selects, strict=False))
        renamed = {outer: exp.column(inner) for outer, inner in names.items()}
        yield from scans(
            side,
            None if wanted is None else {names[name] for name in wanted if name in names},
            [] if query.args.get("limit") else [_substitute(f, renamed) for f in filters],
        )


def _select(select, wanted, filters):
    joins = select.args.get("joins") or []
    start = select.args.get("from_")
    sources = [*([start.this] if start else []), *(join.this for join in joins)]
    relations = {s.alias: s for s in sources if isinstance(s, exp.Table | exp.Subquery)}

    clauses = [source for source in sources if source.alias not in relations]
    for key in _CLAUSES:
        for clause in _as_list(select.args.get(key)):
            clauses += _as_list(clause.args.get("on") if key == "joins" else clause)
    by_alias = {c.name for clause in clauses for c in clause.find_all(exp.Column) if not c.table}
    everything = wanted is None or select.args.get("distinct")
    used = clauses + [
        output
        for output in select.selects
        if everything or output.alias_or_name in wanted or output.alias_or_name in by_alias
    ]

    where = select.args.get("where")
    conditions = conjuncts(where and where.this) + _pushed_into(select, filters)
    columns = [column for part in used for column in part.find_all(exp.Column, exp.TableColumn)]
    for alias, relation in relations.items():
        own = [c for c in conditions if not (joins and c.find(exp.Is, exp.Coalesce))]
        for join in joins:
            if not join.side or (join.side == "LEFT" and join.this is relation):
                own += conjuncts(join.args.get("on"))
        names = {c.name for c in columns if c.text("table") == alias and not _shadowed(c, select)}
        if any(isinstance(c, exp.TableColumn) and c.name == alias for c in columns):
            names = None if isinstance(relation, exp.Subquery) else {"*"}
        yield from scans(relation, names, filters_on(alias, own))
    for part in used:
        for node in part.walk(prune=lambda n: isinstance(n, exp.Select | exp.SetOperation)):
            if isinstance(node, exp.Select | exp.SetOperation):
                yield from scans(node, set() if isinstance(node.parent, exp.Exists) else None)


def _pushed_into(select, filters):
    """A reader's filter passes through a query unless that would change which rows it keeps."""
    if select.args.get("limit"):
        return []
    outputs = {output.alias_or_name: output.unalias() for output in select.selects}
    pushed = [_substitute(condition, outputs) for condition in filters]
    for window in select.find_all(exp.Window):
        if window.parent_select is select:
            keys = set(window.args.get("partition_by") or ())
            pushed = [f for f in pushed if set(f.find_all(exp.Column)) <= keys]
    return pushed


def _substitute(condition, outputs):
    return condition.transform(
        lambda n: outputs.get(n.name, n).copy() if isinstance(n, exp.Column) else n
    )


def _shadowed(column, select):
    inner = column.parent_select
    while inner is not None and inner is not select:
        parts = [*_as_list(inner.args.get("from_")), *_as_list(inner.args.get("joins"))]
        if any(part.this.alias == column.table for part in parts):
            return True
        inner = inner.parent_select
    return False


def _as_list(value):
    return value if isinstance(value, list) else [value] if value else []
