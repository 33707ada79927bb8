"""Enforced contracts, which dbt checks by name and type as it builds the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.reasons import UNKNOWN_COLUMNS, UNKNOWN_TYPE
from cost_pipeline.check.rules.rule import Entry, Rule, listed, quoted
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql import types
from cost_pipeline.sql.shapes import Shape

CONTRACT_VIOLATION = Rule(
    "contract_violation", "fails", "edit_sql", "A name or a type differs from an enforced contract."
)
CONTRACT_NARROWED = Rule(
    "contract_narrowed",
    "note",
    "tell_readers",
    "A contract loses a column, or is no longer enforced.",
)


@dataclass(frozen=True, order=True)
class _Breach:
    kind: Literal["extra", "missing", "type", "unknown"]
    key: str
    actual: str = ""
    declared: str = ""


def contract_violations(context: Context, run: Forecast) -> Iterator[Entry]:
    if not run.new.config.contract_enforced or run.sql.after is None or run.new.is_ephemeral:
        return
    breaches = _breaches(context, run.new, run.sql.after)
    if run.old and run.sql.before and run.old.config.contract_enforced:
        breaches -= _breaches(context, run.old, run.sql.before)
    name, unsure = context.name(run.uid), []
    for breach in sorted(breaches):
        kind, key, actual, declared = breach.kind, breach.key, breach.actual, breach.declared
        causes, column = run.blamed(key), quoted(key)
        is_guess = kind != "type" and not run.sql.after.trusted and key not in run.diff.keys
        if (
            kind == "unknown"
            or is_guess
            or (kind == "type" and _has_only_a_catalogs_type(context, run, key))
        ):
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
        yield from CONTRACT_VIOLATION.findings(run.new, causes, message, fix, [key])
    for cause, keys in by_cause(run, unsure):
        message = f"Whether its contract holds for {listed(keys)} cannot be told from the SQL."
        yield from UNKNOWN_TYPE.entries(run.uid, [cause], message)
    if run.sql.after.is_open and (
        run.diff.unknown or not (run.old and run.old.config.contract_enforced)
    ):
        message = "It selects `*` from a table with unknown columns, under a contract."
        yield from UNKNOWN_COLUMNS.entries(run.uid, run.own_cause, message)


def _has_only_a_catalogs_type(context: Context, run: Forecast, key: str) -> bool:
    """The column is unedited, and its type is a source's or differs from its own table's."""
    column = run.sql.after.find(key) if run.sql.after and key not in run.diff.keys else None
    if column is None:
        return False
    is_a_sources = column.plain and all(uid.startswith("source.") for uid, _ in column.origins)
    return is_a_sources or context.stored_type(run, key) not in (None, types.family(column.type))


def contract_narrowed(context: Context, run: Forecast) -> Iterator[Entry]:
    """What dbt calls a breaking change. The readers that it does break have their own findings."""
    if not (run.old and run.old.config.contract_enforced and run.edit):
        return
    kept = {column.name.lower() for column in run.new.declared_columns}
    gone = [c.name for c in run.old.declared_columns if c.name.lower() not in kept]
    if gone or not run.new.config.contract_enforced:
        what = f"no longer promises {listed(gone)}" if gone else "is no longer enforced"
        message = f"The contract of {context.name(run.uid)} {what}."
        fix = "If other projects read the model, publish this as a new version."
        yield from CONTRACT_NARROWED.findings(run.new, [run.uid], message, fix, gone)


def _breaches(context: Context, node: Node, shape: Shape) -> set[_Breach]:
    declared = {c.name.strip('`"').lower(): c.data_type for c in node.declared_columns}
    nested = {key.partition(".")[0] for key in declared if "." in key}
    declared = {key: kind for key, kind in declared.items() if "." not in key}
    found = {
        _Breach("extra", c.key, c.name) for c in shape.columns if c.key not in {*declared, *nested}
    }
    if context.adapter.contract_compares_case and not shape.is_open:
        spelled = {column.name.strip('`"') for column in node.declared_columns}
        recased = (c for c in shape.columns if c.key in declared and c.name not in spelled)
        found |= {_Breach("extra", column.key, column.name) for column in recased}
    for key in declared.keys() | nested:
        column = shape.find(key)
        if column is None:
            found.add(_Breach("missing", key))
        elif key not in nested:
            wanted = context.read_type(declared[key])
            is_same = types.same_type(*map(context.adapter.contract_type, (column.type, wanted)))
            if not is_same:
                shown = column.type if types.is_known(column.type) else types.family(column.type)
                found.add(_Breach("unknown" if is_same is None else "type", key, shown, wanted))
    return found
