"""Which faults of a node's SQL the change brings, and which of them are certain.

A catalog may be out of date, so a fault that rests on one needs the code to bear it out.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.shapes import NOTHING, Bound, Fault, OpenUnion

if TYPE_CHECKING:
    from cost_pipeline.check.next_run.relation_shapes import Tables

_OF_WHOLE_SHAPES = ("union_mismatch", "duplicate_column", "ungrouped_column")


def new_faults(befores: list[Bound], afters: list[Bound], like: Bound | None) -> list[Fault]:
    """`like` is SQL that runs today: the node's own, or that of its former version."""
    known = {fault[:2] for bound in befores for fault in bound.faults}
    faults = {fault[:2]: fault for bound in afters for fault in bound.faults}
    olds, news = like.open_unions if like else (), afters[0].open_unions
    pairs = zip(olds, news, strict=True) if len(olds) == len(news) else ()
    # Beside another unknown star, it cannot be told which of them a name was taken from.
    if any(
        old[0] == new[0] and old != new and all(stars < 2 for stars, _ in new[0])
        for old, new in pairs
    ):
        # It lined up before over the same stars, however wide those are.
        seen = faults.get(("union_mismatch", ""))
        faults["union_mismatch", ""] = Fault(
            "union_mismatch", "", seen.origins if seen else NOTHING
        )
    elif any(_may_not_line_up(union) for union in set(news) - set(olds)):
        faults.setdefault(("union_mismatch", ""), Fault("union_mismatch", "", NOTHING, False))
    return [fault for key, fault in faults.items() if key not in known]


def _may_not_line_up(union: OpenUnion) -> bool:
    stars, widths = union
    return any(unknown for unknown, _ in stars) and (len(set(stars)) > 1 or any(widths))


def is_allowed(fault: Fault, node: Node, nodes: Mapping[str, Node], dialect: str) -> bool:
    if fault.kind == "duplicate_column":
        return node.relation is None
    # Postgres lets a query group by a primary key alone, and only these tables can have one.
    parents = (nodes[uid] for uid, _ in fault.origins if uid in nodes)
    return (
        fault.kind == "ungrouped_column"
        and dialect == "postgres"
        and "group by" in " ".join((node.compiled_code or node.raw_code).lower().split())
        and any(
            p.resource_type in ("source", "seed", "snapshot")
            or p.is_incremental
            or p.config.contract_enforced
            or "post_hook" in p.config.other
            for p in parents
        )
    )


def is_borne_out(
    fault: Fault, run: NodeRun, changed: Mapping[str, NodeRun], tables: "Tables"
) -> bool:
    """The code says the same as the catalog, so the catalog is not just stale."""
    before, after = run.running.get("base"), run.running["head"]
    if run.old is None or before is None:
        return False
    if fault.kind in _OF_WHOLE_SHAPES and fault.origins:
        reasons = run.edit.reasons if run.edit and run.edit.sql_changed else ()
        is_unedited = all(reason.kind in ("ref", "version") for reason in reasons)
        # A `*` that fitted the old table is pointed at one that is known to differ from it.
        is_repointed = any(uid not in run.old.parents for uid, _ in fault.origins)
        is_repointed &= fault.kind == "union_mismatch" and "*" in run.old.raw_code
        return is_unedited or (is_repointed and not run.stale_catalog)
    if fault.kind == "missing_table":
        was_a_cte = re.compile(rf"""\b{re.escape(fault.name)}["`]?\s+as\s*\(""", re.IGNORECASE)
        return bool(was_a_cte.search(run.old.raw_code)) and not was_a_cte.search(run.new.raw_code)
    if fault.kind != "missing_column":
        return False
    # The node made the column itself, and no longer does. Had a parent begun to provide it, the
    # node would pass it on.
    alias = re.compile(rf"""\bas\s+["`]?{re.escape(fault.name)}\b""", re.IGNORECASE)
    was_own = alias.search(run.old.raw_code) and not alias.search(run.new.raw_code)
    if was_own and not (run.after and fault.name in run.after.by_key):
        return True
    if run.stale_catalog:
        return False
    # The name belongs to another table: the one it came from, or one where it is a new name.
    let_go = {key for _, key in before.uses - after.uses}
    renamed = (other.diff.likely_new_name(key) for other in changed.values() for key in let_go)
    left = {*run.old.parents} - {*run.new.parents}
    names = {key for uid in left for key in tables.of("base", uid).by_key}
    names.update(map(str.lower, filter(None, renamed)))
    return fault.name in names or has_moved(fault.name, run)


def has_moved(key: str, run: NodeRun) -> bool:
    """The node read this name before, and the edit adds no mention of it."""
    assert run.old
    word = re.compile(rf"\b{re.escape(key)}\b", re.IGNORECASE)
    was_read = any(key == name for _, name in run.running["base"].uses)
    return was_read and len(word.findall(run.new.raw_code)) <= len(word.findall(run.old.raw_code))
