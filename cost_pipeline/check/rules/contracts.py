"""Enforced contracts, which dbt checks by name and type as it builds the model."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.rules.context import Context, by_cause, findings, unchecked
from cost_pipeline.check.rules.rule import Entry, listed, quoted
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Shape

_Breach = tuple[str, str, str, str]
"""Its kind, the column, what the SQL gives and what the contract says."""


def contract_violations(context: Context, run: NodeRun) -> Iterator[Entry]:
    if not run.new.config.contract_enforced or run.after is None or run.new.is_ephemeral:
        return
    breaches = _breaches(run.new, run.after, context.dialect)
    if run.old and run.before and run.old.config.contract_enforced:
        breaches -= _breaches(run.old, run.before, context.dialect)
    name, unsure = context.name(run.uid), []
    for kind, key, actual, declared in sorted(breaches):
        causes, column = run.blamed(key), quoted(key)
        is_guess = kind != "type" and not run.after.trusted and key not in run.diff.keys
        if kind == "unknown" or is_guess or (kind == "type" and _is_hearsay(context, run, key)):
            unsure.append(key)
            continue
        if kind == "type":
            message = f"{name} gives {column} as {actual}, but its contract says {declared}."
            fix = f"Cast {column} to {declared}, or change its `data_type`."
        elif kind == "missing":
            message = f"{name} lacks {column}, which its contract declares."
            fix = f"Keep {column}, or take it out of the contract."
        else:
            message = f"{name} gives {quoted(actual)}, which its contract does not declare."
            fix = f"Declare {quoted(actual)} with its `data_type`, or leave it out."
        yield from findings("contract_violation", "fails", run.new, causes, message, fix, [key])
    for blamed, keys in by_cause(run, unsure):
        message = f"Whether its contract holds for {listed(keys)} cannot be told from the SQL."
        yield from unchecked(run.uid, blamed, "unknown_type", message)
    if run.after.is_open and (
        run.diff.unknown or not (run.old and run.old.config.contract_enforced)
    ):
        message = "It selects `*` from a table with unknown columns, under a contract."
        yield from unchecked(run.uid, run.own_cause, "unknown_columns", message)


def _is_hearsay(context: Context, run: NodeRun, key: str) -> bool:
    """The column is unedited, and only a catalog tells its type, or the catalog gives it two."""
    column = run.after.find(key) if run.after and key not in run.diff.keys else None
    if column is None:
        return False
    is_a_sources = column.plain and all(uid.startswith("source.") for uid, _ in column.origins)
    return is_a_sources or context.stored_type(run, key) not in (None, types.family(column.type))


def contract_narrowed(context: Context, run: NodeRun) -> Iterator[Entry]:
    """What dbt calls a breaking change. The readers that it does break have their own findings."""
    if not (run.old and run.old.config.contract_enforced and run.edit):
        return
    kept = {column.name.lower() for column in run.new.declared_columns}
    gone = [c.name for c in run.old.declared_columns if c.name.lower() not in kept]
    if gone or not run.new.config.contract_enforced:
        what = f"no longer promises {listed(gone)}" if gone else "is no longer enforced"
        message = f"The contract of {context.name(run.uid)} {what}."
        fix = "If other projects read the model, publish this as a new version."
        yield from findings("contract_narrowed", "note", run.new, [run.uid], message, fix, gone)


def _breaches(node: Node, shape: Shape, dialect: str) -> set[_Breach]:
    # Loaded only now, because it needs sqlglot.
    from cost_pipeline.sql.type_names import read_type

    declared = {c.name.strip('`"').lower(): c.data_type for c in node.declared_columns}
    nested = {key.partition(".")[0] for key in declared if "." in key}
    declared = {key: kind for key, kind in declared.items() if "." not in key}
    found = {
        ("extra", c.key, c.name, "") for c in shape.columns if c.key not in {*declared, *nested}
    }
    if dialect in ("duckdb", "bigquery") and not shape.is_open:
        # dbt compares names as the warehouse returns them, and these two keep the case.
        spelled = {column.name.strip('`"') for column in node.declared_columns}
        recased = (c for c in shape.columns if c.key in declared and c.name not in spelled)
        found |= {("extra", column.key, column.name, "") for column in recased}
    for key in declared.keys() | nested:
        column = shape.find(key)
        if column is None:
            found.add(("missing", key, "", ""))
        elif key not in nested:
            wanted = read_type(declared[key], dialect)
            pair = [column.type, wanted]
            # Only DuckDB is known to compare a decimal's digits.
            if dialect != "duckdb":
                pair = [types.family(k) if types.family(k) == "DECIMAL" else k for k in pair]
            is_same = types.same_type(*pair)
            if not is_same:
                shown = column.type if types.is_known(column.type) else types.family(column.type)
                found.add(("unknown" if is_same is None else "type", key, shown, wanted))
    return found
