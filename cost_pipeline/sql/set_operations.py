"""The shape of a UNION, INTERSECT or EXCEPT, from the shapes of its branches."""

from msgspec.structs import replace

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.joins import all_tables
from cost_pipeline.sql.operands import is_refused, wrong_type
from cost_pipeline.sql.scope import Findings
from cost_pipeline.sql.shapes import NOTHING, Fault, Field, Rest, Rows, Shape, origins_of

_ABSENT = Field(hash(("null", types.NULL)), types.NULL)


def combine(
    operation: tree.SetOperation, branches: list[Shape], dialect: str, found: Findings
) -> Shape:
    first = branches[0]
    closed = [branch for branch in branches if not branch.is_open]
    trusted = all(branch.trusted for branch in branches)
    taken_out = first.taken_out
    if operation.by_name:
        keys = dict.fromkeys(column.key for branch in branches for column in branch.columns)
        # One branch leaving a column out of its `*` does not take it from the others.
        taken_out = taken_out.union(*(branch.taken_out for branch in branches))
        keys |= dict.fromkeys(k for k in sorted(taken_out) if any(b.find(k) for b in branches))
        lined_up = [[branch.find(key) or _ABSENT for branch in branches] for key in keys]
        mismatch = not operation.padded and len({frozenset(b.by_key) for b in closed}) > 1
    else:
        lined_up = [
            [_at(branch, position, first) for branch in branches]
            for position in range(len(first.columns))
        ]
        mismatch = len({len(branch.columns) for branch in closed}) > 1
        stars = [branch.starred for branch in branches]
        found.by_position |= frozenset().union(*stars) - frozenset.intersection(*stars)
        if len(closed) < len(branches) or not trusted:
            widths = [len(b.columns) - sum(len(r.taken_out) for r in b.rests) for b in branches]
            unknowns = tuple(
                (len(b.rests), b.starred if b.is_open or not b.trusted else frozenset())
                for b in branches
            )
            found.open_unions.append((unknowns, tuple(width - widths[0] for width in widths)))
    if mismatch:
        starred = {(node, "*") for branch in branches for node in branch.starred}
        found.faults.append(Fault("union_mismatch", "", frozenset(starred), trusted))

    # UNION's branches can come in any order; EXCEPT's cannot.
    order = sorted if operation.op != "Except" else list
    row_values = [branch.rows.value for branch in branches]
    outlines = [branch.rows.outline for branch in branches]
    sources = [source for source, _ in outlines]
    # A branch is told by what it reads, or failing that, by its conditions too.
    tags = sources if len(set(sources)) == len(sources) else row_values
    columns = []
    for fields in lined_up:
        named = next(field for field in fields if field is not _ABSENT)
        values = [field.value for field in fields]
        tagged = order([hash(pair) for pair in zip(tags, values, strict=True)])
        value = hash(tuple(values[:1] if len(set(values)) == 1 else tagged))
        kinds = [field.type for field in fields]
        if (
            not mismatch
            and len(closed) == len(branches)
            and is_refused("Union", "", kinds, dialect)
        ):
            found.faults.append(wrong_type(fields, found.borrowed))
        is_text = dialect == "duckdb" and "TEXT" in kinds
        kind = "TEXT" if is_text else types.common(kinds, dialect)
        columns.append(Field(value, kind, origins_of(fields), named.name, named.key))
    rests = tuple(rest for branch in branches for rest in branch.rests)
    rest_value = hash(tuple(order(rest.value for rest in rests)))
    rows = Rows(
        hash((operation.op, *order(row_values))),
        origins=NOTHING.union(*(branch.rows.origins for branch in branches)),
        joined=all_tables(branch.rows for branch in branches),
    )
    if operation.op == "Union":
        conditions = (hash((n, c)) for n, (_, inside) in enumerate(outlines) for c in inside)
        rows = replace(rows, loosely=(hash(tuple(sources)), frozenset(conditions)))
    if operation.distinct or operation.op in ("Except", "Intersect"):
        compared = frozenset(column.value for column in columns)
        how = operation.distinct, compared, rest_value
        rows = rows.then(*how, origins=origins_of(columns), loosely=rows.loosely)
    is_open = bool(rests) if operation.by_name else first.is_open
    nodes = tuple(node for rest in rests for node in rest.nodes)
    excluded = first.rests[0].excluded if first.rests else frozenset()
    present = {column.key for column in columns}
    return Shape(
        columns=tuple(columns),
        rows=rows,
        rests=(Rest(rest_value, nodes, excluded | taken_out, taken_out),) if is_open else (),
        ghosts={key: ghost for key, ghost in first.ghosts.items() if key not in present},
        trusted=trusted if operation.by_name else first.trusted,
        starred=frozenset().union(*(branch.starred for branch in branches)),
    )


def _at(branch: Shape, position: int, first: Shape) -> Field:
    if not (branch.is_open or first.is_open):
        return branch.columns[position] if position < len(branch.columns) else _ABSENT
    # Positions are unknown, so take the column of the same name, or failing that, all of them.
    wanted = first.columns[position]
    if column := branch.find(wanted.key):
        return column
    if renamed := [column for column in branch.columns if column.value == wanted.value]:
        return renamed[0]
    value = hash(tuple(column.value for column in branch.columns))
    return Field(value, types.unknown(value), origins_of(branch.columns))
