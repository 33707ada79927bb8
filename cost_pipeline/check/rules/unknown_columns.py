"""Report as not checked any new SQL that may read a missing column of a table whose columns we do
not know, such as a source with no catalog."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.sql_faults import was_read_elsewhere
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.reasons import UNKNOWN_COLUMNS
from cost_pipeline.check.rules.rule import Entry, listed, quoted
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.sql import tree


def reads_unknown_table(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """The node is pointed at another parent, and nothing tells which columns that one has."""
    before, after = forecast.sql.old_query, forecast.sql.new_query
    if not (after and forecast.old and set(forecast.old.parents) - set(forecast.new.parents)):
        return
    fresh = after.uses - before.uses if before else after.uses
    for uid in sorted(set(forecast.new.parents)):
        shape = context.comparison.shapes.of("head", uid)
        unseen = sorted(k for u, k in fresh if u == uid and k not in shape.by_key)
        is_newly_starred = uid in after.stars and uid not in forecast.old.parents
        if shape.is_open and forecast.diff and (unseen or is_newly_starred):
            what = listed(unseen) or "the same columns"
            message = f"Only a catalog can tell whether {context.name(uid)} has {what}."
            yield from _may_lack(context, forecast, message)


def reads_picked_columns(context: Context, forecast: Forecast) -> Iterator[Entry]:
    for parent in forecast.inputs:
        if forecast.sql.new_query and parent.table.pattern_input_changed and parent.sql.after:
            read = {key for uid, key in forecast.sql.new_query.uses if uid == parent.uid}
            if unseen := sorted(read - parent.sql.after.by_key.keys()):
                name = context.name(parent.uid)
                message = f"{name} picks its columns by a pattern, and may lack {listed(unseen)}."
                yield from UNKNOWN_COLUMNS.entries(forecast.uid, parent.causes, message)


def reads_name_made_elsewhere(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """The edit reads a name from a table with unknown columns, and there is reason to doubt that it
    is there: the name used to be an alias, or came from another parent. Any other new name is
    assumed to exist."""
    before, after, comparison = forecast.sql.old_query, forecast.sql.new_query, context.comparison
    if not (before and after and forecast.old and forecast.is_edited):
        return
    # Where a parent is swapped for another, `reads_unknown_table` covers the new one.
    is_swapped = not {*forecast.old.parents} <= {*forecast.new.parents}
    parents = forecast.old.parents if is_swapped else forecast.new.parents
    unseen = {
        (uid, key)
        for uid, key in after.uses - before.uses
        if uid in parents and (shape := comparison.shapes.of("head", uid)).is_open
        if key not in shape.by_key and key not in shape.known_absent
    }
    if not unseen:
        return
    made_elsewhere = {key for uid, key in before.uses - after.uses if uid in forecast.new.parents}
    for sql in filter(None, comparison.sql("base", forecast.old.unique_id)):
        query = comparison.queries.get(sql)
        # Any name may have been an alias in SQL that cannot be read.
        made_elsewhere.update((k for _, k in unseen) if isinstance(query, str) else _aliases(query))
    for uid in comparison.graph.ancestors([forecast.uid]) & context.forecasts.keys():
        added = context.forecasts[uid].diff.added.items()
        made_elsewhere.update(k for k, new in added if all(k != name for _, name in new.origins))
    for uid, key in sorted(unseen):
        is_suspect = uid in forecast.old.parents and key in made_elsewhere
        if is_suspect or (forecast.diff and was_read_elsewhere(key, forecast, before)):
            message = f"Only a catalog can tell whether {context.name(uid)} has {quoted(key)}."
            yield from _may_lack(context, forecast, message)


def _aliases(query: tree.Query) -> Iterator[str]:
    for part in tree.walk(query):
        if isinstance(part, tree.Item) and part.aliased:
            yield part.name.lower()
        elif isinstance(part, tree.Source):
            yield from map(str.lower, (part.alias, part.position_column, *part.columns))
        elif isinstance(part, tree.Star | tree.Record):
            yield from map(str.lower, part.names)
        elif isinstance(part, tree.Pivot):
            yield from map(str.lower, part.columns)


def _may_lack(context: Context, forecast: Forecast, message: str) -> Iterator[Entry]:
    """Report the node, and if it is ephemeral also the nodes that inline it, as they would fail."""
    nodes, children = context.comparison.head.nodes, context.comparison.graph.children
    inliners = reachable(
        [forecast.uid], lambda uid: children(uid) if nodes[uid].is_ephemeral else ()
    )
    for uid in sorted({forecast.uid, *inliners}):
        if nodes[uid].resource_type != "analysis":
            yield from UNKNOWN_COLUMNS.entries(uid, forecast.own_cause, message)
