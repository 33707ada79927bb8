"""An incremental model whose filter no longer fits the stored rows that a run replaces or searches.

`replace_where` with the predicate `day >= current_date - 7` deletes eight days. If the filter then
selects four, the other four are lost.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.next_run.stored_table import keys_of
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, quoted
from cost_pipeline.check.rules.stored_rows import ROWS_DELETED
from cost_pipeline.manifest.project import Config, Node
from cost_pipeline.sql import tree
from cost_pipeline.sql.kept_days import cutting_columns, days_kept, time_filters
from cost_pipeline.sql.moments import DATE, UNITS
from cost_pipeline.sql.shapes import OWN_TABLE, Bound
from cost_pipeline.words import count

PARTITION_OVERWRITTEN = Rule(
    "partition_overwritten",
    "at_risk",
    "edit_sql",
    "`insert_overwrite` replaces a partition with only a part of its rows.",
)
RANGE_MISMATCH = Rule(
    "range_mismatch",
    "at_risk",
    "edit_config",
    "The filter and `incremental_predicates` or `partitions` may cover different days, so a run "
    "loses or doubles rows, or fails.",
)

_Conditions = tuple[tree.Expr, ...]
_Days = frozenset[date]


def half_written_partitions(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """`where ts > (select max(ts) from this)` gives the afternoon's rows, which then replace the
    whole day. So does `where ts > now() - interval 6 hour`. `where day > ...` on daily partitions
    of `day` is fine, as it gives whole partitions."""
    old, new, sql = forecast.old, forecast.new, forecast.sql
    if not (forecast.is_edited and forecast.plan.mode == "incremental" and old and sql.new_query):
        return
    after = _overwrite(context, "head", new, sql.new_query)
    before = _overwrite(context, "base", old, sql.old_query) if sql.old_query else None
    if after == "cut" != before:
        what = "reads only a part of a partition's rows"
    elif after == "other_column" and before in ("whole", None):
        what = "filters on a column other than its partition's, so it may read a part of one"
    else:
        return
    message = (
        f"{context.name(forecast.uid)} {what}. Those rows replace the whole partition, and its "
        "others are lost."
    )
    fix = "Filter on the partition column, from the start of a partition."
    yield from PARTITION_OVERWRITTEN.findings(new, [forecast.uid], message, fix)


def _overwrite(
    context: Context, side: Side, node: Node, query: Bound
) -> Literal["whole", "cut", "other_column", "unknown"] | None:
    """How its filter meets the partitions that it replaces. None if it replaces none."""
    config = node.config
    keys = keys_of(config.partition_by or config.cluster_by)
    if not (keys and node.is_incremental):
        return None
    if context.adapter.strategy(config).replaces != "partitions":
        return None
    is_by_value = config.partition_granularity is None or (
        config.partition_granularity == "day" and not config.option("partition_by.data_type")
    )
    whole = keys if is_by_value else set()
    if any(query.own_filters.values()):
        compared = (key for uid, key in query.uses if uid == OWN_TABLE)
        return "cut" if whole.isdisjoint(compared) else "whole"
    conditions = sum(_filters(context, side, node), ())
    if not conditions:
        return "whole" if _normal_sql(context, side, node) else "unknown"
    # Where the values are the partitions, several keys may well be a day and its hour.
    unit = config.partition_granularity or ("day" if len(keys) == 1 else "hour")
    if unit in UNITS and set(cutting_columns(conditions, unit, _date_columns(query))) - whole:
        return "cut"
    made_from = {key for c in query.shape.columns if c.key in keys for _, key in c.origins}
    named = {ref.path[-1] for condition in conditions for ref in tree.refs_in(condition)}
    # A filter in a CTE may use a name from between the parent's and the table's.
    is_traced = named <= {key for _, key in query.uses} | query.shape.by_key.keys()
    return "other_column" if is_traced and named.isdisjoint(keys | made_from) else "whole"


@dataclass(frozen=True)
class _Ranges:
    """What a setting says of the stored rows, and what the SQL says of the new ones."""

    setting: str
    deletes: bool
    """The stored rows in the range are deleted. Otherwise keys are only looked for among them."""
    by_time: _Conditions
    others: frozenset[tree.Expr]
    """`by_time` and `others` are the setting's conditions."""
    filters: list[_Conditions]

    def days(self, today: date, query: Bound) -> tuple[_Days, list[_Days]] | None:
        """The days of the setting and of each filter, or None if any of them is not known."""
        dates = _date_columns(query)
        stored, *read = (days_kept(each, today, dates) for each in (self.by_time, *self.filters))
        known = [days for days in read if days is not None]
        if stored is None or not (self.by_time and read and known == read):
            return None
        return stored, known


def ranges_that_part(context: Context, forecast: Forecast) -> Iterator[Entry]:
    """Only what the change makes worse is reported."""
    old, new, query = forecast.old, forecast.new, forecast.sql.new_query
    if not (old and query and forecast.is_edited and forecast.plan.mode == "incremental"):
        return
    after = _ranges(context, "head", new, new.config)
    # An older baseline has only a hash of `partitions`.
    is_same_list = old.config.other.get("partitions") == new.config.other.get("partitions")
    before = _ranges(context, "base", old, new.config if is_same_list else old.config)
    if after is None or forecast.outcome.is_refused:
        return
    if before and not (_normal_sql(context, "base", old) and _normal_sql(context, "head", new)):
        # An edit to a filter that was not compiled is reported as not checked.
        before = replace(before, filters=after.filters)
    if after == before:
        return
    name, setting = context.name(forecast.uid), quoted(after.setting)
    problems = []
    now = None if _has_compile_dates(context, "head", new) else after.days(context.today, query)
    if now:
        was = before.days(context.today, query) if before else None
        problems = list(_differences(after, now, was))
    is_unsure = after.by_time and not now and after.filters != [after.by_time]
    if not problems and (is_unsure or _has_new_condition(context, new, before, after)):
        problems = [(RANGE_MISMATCH, f"may no longer read the rows that its {setting} covers")]
    for rule, problem in problems:
        fix = f"Make its filter and its {setting} cover the same rows."
        yield from rule.findings(new, [forecast.uid], f"{name} {problem}.", fix)


def _differences(
    ranges: _Ranges, now: tuple[_Days, list[_Days]], was: tuple[_Days, list[_Days]] | None
) -> Iterator[tuple[Rule, str]]:
    stored, read = now[0], frozenset.intersection(*now[1])
    was_stored, was_read = (was[0], frozenset.intersection(*was[1])) if was else (read, read)
    if ranges.deletes and (lost := stored - read - (was_stored - was_read)):
        # A filter that fitted the setting to the day is evidently the one that decides the rows.
        fitted = was and all(days == was_stored for days in was[1])
        rule = ROWS_DELETED if fitted and all(map(lost.isdisjoint, now[1])) else RANGE_MISMATCH
        yield rule, f"deletes {_some(lost)} on each run that its filter leaves out"
    if outside := read - stored - (was_read - was_stored):
        harm = "are doubled or refused" if ranges.deletes else "match no key and are doubled"
        setting = quoted(ranges.setting)
        yield RANGE_MISMATCH, f"reads {_some(outside)} outside its {setting}, whose rows {harm}"


def _has_new_condition(
    context: Context, node: Node, before: _Ranges | None, after: _Ranges
) -> bool:
    """The setting gains or loses a condition such as `region = 'eu'`, and the SQL does not."""
    was = before.others if before and before.deletes == after.deletes else frozenset()
    sql = _normal_sql(context, "head", node)
    query = context.comparison.queries.get(sql) if sql else ""
    parts = () if isinstance(query, str) else tree.walk(query)
    written = {c for p in parts if isinstance(p, tree.Select) for c in tree.conjuncts(p.where)}
    # A merge that looks for keys among more rows loses nothing.
    return bool(after.others - was - written or (after.deletes and (was - after.others) & written))


def _ranges(context: Context, side: Side, node: Node, listing: Config) -> _Ranges | None:
    """None if no setting bounds the stored rows. `listing` has the text of `partitions`."""
    config = node.config
    if not node.is_incremental or config.incremental_strategy == "microbatch":
        return None
    replaces = context.adapter.strategy(config).replaces
    if replaces == "range" and config.partition_by and "partitions" in config.other:
        column = f"date_trunc({config.partition_by[0]}, {config.partition_granularity})"
        setting, texts = "partitions", [f"{column} in ({listing.option('partitions')})"]
    elif replaces in ("range", "key") and config.incremental_predicates:
        setting, texts = "incremental_predicates", list(config.incremental_predicates)
    else:
        return None
    if _has_compile_dates(context, side, node):
        texts = [DATE.sub("2000-01-01", text) for text in texts]
    conditions: _Conditions = ()
    by_time: _Conditions = ()
    for text in texts:
        query = context.comparison.queries.get(f"select 1 from stored where {text}")
        where = query.where if isinstance(query, tree.Select) else tree.Call("Unparsed", (), text)
        conditions += tree.conjuncts(where)
        by_time += sum(time_filters(query), ())
    others, filters = frozenset(conditions).difference(by_time), _filters(context, side, node)
    return _Ranges(setting, replaces == "range", by_time, others, filters)


def _has_compile_dates(context: Context, side: Side, node: Node) -> bool:
    """Its Jinja reads the clock or a query, so its dates differ from one compile to the next."""
    inputs = context.comparison.input_diff.inputs(side, node.unique_id)
    return not inputs.traits.isdisjoint(("volatile", "query"))


def _normal_sql(context: Context, side: Side, node: Node) -> str | None:
    return context.comparison.statements.own(side, node.unique_id).incremental


def _filters(context: Context, side: Side, node: Node) -> list[_Conditions]:
    sql = _normal_sql(context, side, node)
    return time_filters(context.comparison.queries.get(sql)) if sql else []


def _date_columns(query: Bound) -> set[str]:
    return {column.key for column in query.shape.columns if column.type == "DATE"}


def _some(days: _Days) -> str:
    return count(len(days), "day") if len(days) < 1000 else "years of days"
