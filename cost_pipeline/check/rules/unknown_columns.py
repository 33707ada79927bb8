"""SQL that newly relies on a column which only a catalog could vouch for."""

import re
from collections.abc import Iterator

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.sql_faults import was_read_elsewhere
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.reasons import UNKNOWN_COLUMNS
from cost_pipeline.check.rules.rule import Entry, listed, quoted
from cost_pipeline.manifest.graph import reachable

_ALIAS = re.compile(r"""\bas\s+["`]?(\w+)""")


def reads_unknown_table(context: Context, run: Forecast) -> Iterator[Entry]:
    """The node is pointed at another parent, and nothing tells which columns that one has."""
    before, after = run.sql.old_query, run.sql.new_query
    if not (after and run.old and set(run.old.parents) - set(run.new.parents)):
        return
    fresh = after.uses - before.uses if before else after.uses
    for uid in sorted(set(run.new.parents)):
        shape = context.comparison.shapes.of("head", uid)
        unseen = sorted(k for u, k in fresh if u == uid and k not in shape.by_key)
        is_newly_starred = uid in after.stars and uid not in run.old.parents
        if shape.is_open and run.diff and (unseen or is_newly_starred):
            what = listed(unseen) or "the same columns"
            message = f"Only a catalog can tell whether {context.name(uid)} has {what}."
            yield from _may_lack(context, run, message)


def reads_picked_columns(context: Context, run: Forecast) -> Iterator[Entry]:
    for parent in run.inputs:
        if run.sql.new_query and parent.table.repicked and parent.sql.after:
            read = {key for uid, key in run.sql.new_query.uses if uid == parent.uid}
            if unseen := sorted(read - parent.sql.after.by_key.keys()):
                name = context.name(parent.uid)
                message = f"{name} picks its columns by a pattern, and may lack {listed(unseen)}."
                yield from UNKNOWN_COLUMNS.entries(run.uid, parent.causes, message)


def reads_name_made_elsewhere(context: Context, run: Forecast) -> Iterator[Entry]:
    """A name that a model made, or that came from another parent, is now read from a table with
    unknown columns. Any other new name is taken to exist there."""
    before, after, comparison = run.sql.old_query, run.sql.new_query, context.comparison
    if not (before and after and run.old and run.is_edited):
        return
    # Where a parent is swapped for another, `reads_unknown_table` covers the new one.
    is_swapped = not {*run.old.parents} <= {*run.new.parents}
    parents = run.old.parents if is_swapped else run.new.parents
    unseen = {
        (uid, key)
        for uid, key in after.uses - before.uses
        if uid in parents and (shape := comparison.shapes.of("head", uid)).is_open
        if key not in shape.by_key and key not in shape.ghosts
    }
    if not unseen:
        return
    made_elsewhere = {key for uid, key in before.uses - after.uses if uid in run.new.parents}
    made_elsewhere.update(_ALIAS.findall((run.old.compiled_code or "").lower()))
    for uid in comparison.graph.ancestors([run.uid]) & context.forecasts.keys():
        added = context.forecasts[uid].diff.added.items()
        made_elsewhere.update(k for k, new in added if all(k != name for _, name in new.origins))
    for uid, key in sorted(unseen):
        is_suspect = uid in run.old.parents and key in made_elsewhere
        if is_suspect or (run.diff and was_read_elsewhere(key, run, before)):
            message = f"Only a catalog can tell whether {context.name(uid)} has {quoted(key)}."
            yield from _may_lack(context, run, message)


def _may_lack(context: Context, run: Forecast, message: str) -> Iterator[Entry]:
    """What would fail is the node, or those that inline it."""
    nodes, children = context.comparison.head.nodes, context.comparison.graph.children
    inliners = reachable([run.uid], lambda uid: children(uid) if nodes[uid].is_ephemeral else ())
    for uid in sorted({run.uid, *inliners}):
        if nodes[uid].resource_type != "analysis":
            yield from UNKNOWN_COLUMNS.entries(uid, run.own_cause, message)
