"""Keep an out-of-date `catalog.json` from causing a false finding or hiding a true one.

A catalog lists each table's columns as they were when it was made, and a source may have changed
since. Most findings do not depend on it: one model drops a column from its select list, and another
still names that column. The few nodes where it could matter are checked a second time, with no
catalog. A finding that then disappears becomes a "not checked" entry, and one that only appears
then is added.
"""

from collections.abc import Callable, Mapping, Set
from datetime import timedelta

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.report import Finding, NotChecked
from cost_pipeline.check.rules.reasons import NOT_IN_CATALOG
from cost_pipeline.manifest.project import Project

# About as long as a CI job takes. A source may have changed since any catalog older than this.
_STALE_AFTER = timedelta(minutes=30)
_ABOUT_NAMES = (
    "broken_ref",
    "dropped_column",
    "schema_change_refused",
    "config_column",
    "null_gap",
)

_Entries = list[Finding | NotChecked]


def how_to_settle(head: Project) -> str:
    return (
        ""
        if head.has_current_catalog
        else " Run `dbt docs generate` on head for a current catalog."
    )


def confirmed(
    entries: _Entries,
    comparison: Comparison,
    forecasts: Mapping[str, Forecast],
    examine: Callable[[Project, Project, Set[str]], _Entries],
) -> _Entries:
    """`entries`, corrected by the second check. `examine(base, head, uids)` runs that check."""
    base, head, graph = comparison.base, comparison.head, comparison.graph
    listed = [p for p in (base, head) if any(node.catalog for node in p.nodes.values())]
    is_stale = any(project.catalog_age(head) > _STALE_AFTER for project in listed)

    def is_suspect(finding: Finding) -> bool:
        if not is_stale:
            # Even a recent catalog may list a column that has since been dropped.
            return finding.rule == "ambiguous_column"
        return finding.effect in ("fails", "drops") and not _follows_from_sql(finding, forecasts)

    suspects = {id(e): e.node for e in entries if isinstance(e, Finding) and is_suspect(e)}
    # If production's SQL reads a column that the catalog lacks, the catalog is wrong whatever its
    # age. If only the new SQL does, we doubt the catalog only when it is old.
    doubting = {uid for uid, forecast in forecasts.items() if forecast.sql.contradicts_catalog}
    doubting |= _doubting_nodes(entries, forecasts) if is_stale else set()
    if not (listed and (suspects or doubting)):
        return entries
    exposed = doubting | graph.descendants(doubting)
    above = graph.ancestors(doubting)
    # An edit upstream may be what removed the column, which would break its other readers too.
    exposed |= above | graph.descendants(above & comparison.edits.keys())
    wanted = exposed | set(suspects.values())
    blind = examine(
        _without_catalog(base),
        head if head.has_current_catalog else _without_catalog(head),
        wanted | graph.ancestors(wanted),
    )
    shown = {(entry.rule, entry.node) for entry in blind if isinstance(entry, Finding)}
    named = {e.node for e in entries if isinstance(e, NotChecked) or e.effect != "note"}
    hidden: _Entries = [
        entry
        for entry in blind
        if isinstance(entry, Finding)
        and entry.cause in exposed
        and entry.effect != "note"
        and entry.node not in named
    ]
    return hidden + [
        _in_doubt(entry, head)
        if isinstance(entry, Finding)
        and id(entry) in suspects
        and (entry.rule, entry.node) not in shown
        else entry
        for entry in entries
    ]


def _follows_from_sql(finding: Finding, forecasts: Mapping[str, Forecast]) -> bool:
    """Whether the finding holds whatever the catalog says: the edit adds or removes these columns
    in a select list that is known from SQL alone, and the node is not edited separately."""
    cause, forecast = forecasts.get(finding.cause), forecasts.get(finding.node)
    if not (cause and forecast and finding.columns and cause.sql.before and cause.sql.after):
        return False
    is_written = cause.sql.before.trusted and cause.sql.after.trusted
    is_named = finding.rule in _ABOUT_NAMES and all(
        key in cause.diff.removed or key in cause.diff.added for key in finding.columns
    )
    is_own_table = forecast is cause and finding.rule != "broken_ref"
    return is_written and is_named and (is_own_table or not forecast.is_edited)


def _doubting_nodes(entries: _Entries, forecasts: Mapping[str, Forecast]) -> set[str]:
    unlisted = (e for e in entries if isinstance(e, NotChecked) and e.reason == NOT_IN_CATALOG.code)
    return {entry.node for entry in unlisted} | {
        uid
        for uid, forecast in forecasts.items()
        if any(
            query and query.doubts_catalog
            for query in (forecast.sql.old_query, forecast.sql.new_query)
        )
    }


def _in_doubt(finding: Finding, head: Project) -> NotChecked:
    message = f"{finding.message} Only a catalog that may be out of date says so."
    message += how_to_settle(head)
    return NOT_IN_CATALOG.entry(finding.node, message, finding.cause)


def _without_catalog(project: Project) -> Project:
    nodes = {uid: replace(node, catalog=None) for uid, node in project.nodes.items()}
    return replace(project, nodes=nodes, catalog_generated_at=None)
