"""How far a catalog is believed, by when it was made.

A source can change at any time, so a finding that rests on an old catalog may be false, and a
column that the catalog lacks may hide a true one. Both are settled by looking without it.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from cost_pipeline.check.next_run.forecast import Forecast
from cost_pipeline.check.report import Finding, NotChecked
from cost_pipeline.check.rules.reasons import NOT_IN_CATALOG
from cost_pipeline.manifest.project import Project

# No longer than a CI job takes. This morning's catalog predates this morning's change to a source.
_STALE_AFTER = timedelta(minutes=30)

_Entries = list[Finding | NotChecked]


def is_current(head: Project) -> bool:
    """Head's catalog was made after its compile, so it shows the sources as they are."""
    return _age(head, head) < timedelta()


def how_to_settle(head: Project) -> str:
    return "" if is_current(head) else " Run `dbt docs generate` on head for a current catalog."


def confirmed(
    entries: _Entries,
    runs: Collection[Forecast],
    base: Project,
    head: Project,
    examine: Callable[[Project, Project], _Entries],
) -> _Entries:
    """A failure that a stale catalog could explain has to show without that catalog too.

    A catalog that the SQL contradicts can also hide harm, so what shows without it is added.
    """
    listed = [p for p in (base, head) if any(node.catalog for node in p.nodes.values())]
    is_stale = any(_age(project, head) > _STALE_AFTER for project in listed)

    def is_suspect(finding: Finding) -> bool:
        # Even a recent catalog may list a column that has since been dropped.
        return (
            finding.effect in ("fails", "drops") if is_stale else finding.rule == "ambiguous_column"
        )

    suspects = {id(entry) for entry in entries if isinstance(entry, Finding) and is_suspect(entry)}
    # SQL that runs today proves a catalog wrong. New SQL only casts doubt on an old one.
    is_contradicted = any(run.sql.contradicts_catalog for run in runs) or (
        is_stale and _is_doubted(entries, runs)
    )
    if not (listed and (suspects or is_contradicted)):
        return entries
    blind = examine(_without_catalog(base), head if is_current(head) else _without_catalog(head))
    shown = {(entry.rule, entry.node) for entry in blind if isinstance(entry, Finding)}
    named = {e.node for e in entries if isinstance(e, NotChecked) or e.effect != "note"}
    hidden: _Entries = [
        entry
        for entry in (blind if is_contradicted else ())
        if isinstance(entry, Finding) and entry.effect != "note" and entry.node not in named
    ]
    return hidden + [
        _in_doubt(entry, head)
        if isinstance(entry, Finding)
        and id(entry) in suspects
        and (entry.rule, entry.node) not in shown
        else entry
        for entry in entries
    ]


def _is_doubted(entries: _Entries, runs: Collection[Forecast]) -> bool:
    queries = (query for run in runs for query in (run.sql.old_query, run.sql.new_query) if query)
    return any(query.doubts_catalog for query in queries) or any(
        isinstance(entry, NotChecked) and entry.reason == NOT_IN_CATALOG.code for entry in entries
    )


def _in_doubt(finding: Finding, head: Project) -> NotChecked:
    message = f"{finding.message} Only a catalog that may be out of date says so."
    message += how_to_settle(head)
    return NOT_IN_CATALOG.entry(finding.node, message, finding.cause)


def _without_catalog(project: Project) -> Project:
    nodes = {uid: replace(node, catalog=None) for uid, node in project.nodes.items()}
    return replace(project, nodes=nodes, catalog_generated_at=None)


def _age(project: Project, head: Project) -> timedelta:
    """That of the project's catalog when head was compiled; very old if either has no date."""
    try:
        made, compiled = (
            datetime.fromisoformat(text or "")
            for text in (project.catalog_generated_at, head.generated_at)
        )
    except ValueError:
        return timedelta.max
    return compiled.replace(tzinfo=compiled.tzinfo or UTC) - made.replace(tzinfo=made.tzinfo or UTC)
