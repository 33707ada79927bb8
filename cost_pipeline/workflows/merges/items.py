"""What a merge leaves for people to do, and when its cause is gone."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from cost_pipeline.check.report import Report
from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.store.state.records import ItemKind, Merge, OpenItem

_ID_CHARACTERS = 8


@dataclass(frozen=True)
class MergedChange:
    """A merge, with the project before and after it."""

    merge: Merge
    before: Project
    after: Project
    later: frozenset[str]
    """Merges that landed after it but were stored first. Their items are not its to close."""

    @functools.cached_property
    def graph(self) -> Graph:
        return Graph(self.after.nodes)

    def reach(self, uid: str) -> int:
        """The models downstream of a node, and the metrics and exposures on any of them."""
        below = self.graph.descendants([uid])
        models = sum(self.after.nodes[each].resource_type == "model" for each in below)
        below.add(uid)
        consumers = self.after.consumers.values()
        return models + sum(any(use.node in below for use in c.uses) for c in consumers)


def update(
    known: Iterable[OpenItem],
    change: MergedChange,
    report: Report | None,
    recheck: Callable[[str], Report | None],
) -> list[OpenItem]:
    """`recheck` checks the project as it is now against the baseline of an older commit."""
    merge, recheck = change.merge, functools.cache(recheck)
    items = {item.id: item for item in known}
    for item in items.values():
        is_own = item.commit == merge.commit and item.kind != "source_column"
        is_older = not is_own and item.commit not in change.later
        if item.closed_at is None and is_older and _is_gone(item, change, recheck):
            items[item.id] = replace(item, closed_at=merge.merged_at)
    same = {_identity(i): i for i in items.values() if not i.closed_at or i.commit == merge.commit}
    for item in (*_vanished_columns(change), *(_from_report(change, report) if report else ())):
        twin = same.setdefault(_identity(item), item)
        if twin is item:
            items.setdefault(item.id, item)
        elif twin.commit in change.later:
            items[twin.id] = replace(item, id=twin.id, issue_url=twin.issue_url)
    return list(items.values())


def _identity(item: OpenItem) -> tuple[object, ...]:
    return item.kind, item.node, item.cause, item.columns


def _item(change: MergedChange, kind: ItemKind, node: str, cause: str, **facts: Any) -> OpenItem:
    merge = change.merge
    # With other merges in the same diff, or a change at the source, nobody's name belongs on it.
    is_its_doing = kind != "source_column" and not merge.earlier_commits
    name = repr((merge.project, merge.commit, kind, node, cause, facts.get("columns")))
    return OpenItem(
        id=digest(name)[:_ID_CHARACTERS],
        project=merge.project,
        kind=kind,
        node=node,
        cause=cause,
        commit=merge.commit,
        previous=merge.previous or "",
        pull=merge.pull if is_its_doing else None,
        opened_at=merge.merged_at,
        **facts,
    )


def _from_report(change: MergedChange, report: Report) -> Iterator[OpenItem]:
    to_refresh = set(report.full_refresh)
    for finding in report.findings:
        uid, cause = finding.node, finding.cause
        if finding.effect == "at_risk":
            yield _item(
                change,
                "at_risk",
                uid,
                cause,
                columns=finding.columns,
                definition=_definition(change.after, uid),
                message=finding.message,
                fix=finding.fix,
                reach=finding.reach,
                owner=finding.owner,
            )
        elif finding.effect == "diverges" and uid in to_refresh:
            to_refresh.remove(uid)
            node = change.after.nodes[uid]
            yield _item(
                change,
                "full_refresh",
                uid,
                cause,
                message=finding.message,
                fix=f"Run `dbt build --full-refresh --select {node.label}`.",
                reach=change.reach(uid),
                owner=node.owner,
            )
    left = {finding.node for finding in report.findings if finding.effect == "removed"}
    left |= {each.node for each in report.changes if each.kind == "removed"}
    built = _relations(change.after)
    for node in (change.before.nodes[uid] for uid in sorted(left) if uid in change.before.nodes):
        if (relation := _built_relation(node)) and relation not in built:
            yield _item(
                change,
                "orphaned",
                node.unique_id,
                node.unique_id,
                relation=relation,
                message=f"`{node.relation}` is no longer built, but is still in the warehouse.",
                fix="Move its readers, then drop it.",
                owner=node.owner,
            )


def _vanished_columns(change: MergedChange) -> Iterator[OpenItem]:
    for uid, source in change.after.nodes.items():
        before = change.before.nodes.get(uid)
        if source.resource_type != "source" or not (before and before.catalog and source.catalog):
            continue
        for column in sorted(_columns(before) - _columns(source)):
            yield _item(
                change,
                "source_column",
                uid,
                uid,
                columns=(column,),
                message=f"`{column}` has vanished from the source `{source.label}`.",
                fix="Ask whoever loads the table to restore it, or stop reading it.",
                reach=change.reach(uid),
                owner=source.owner,
            )


def _is_gone(item: OpenItem, change: MergedChange, recheck: Callable[[str], Report | None]) -> bool:
    after = change.after
    node, consumer = after.nodes.get(item.node), after.consumers.get(item.node)
    if item.kind == "orphaned":
        return item.relation in _relations(after)
    if item.kind == "source_column":
        return node is None or _columns(node).issuperset(item.columns)
    if node is None and consumer is None and (item.kind == "full_refresh" or item.definition):
        return True
    # dbt cannot see inside a dashboard, so an edit to its exposure is the owner's word for it.
    is_exposure = item.node.startswith("exposure.")
    if is_exposure and _definition(after, item.node) != item.definition:
        return True
    touched = {item.node, item.cause} & change.merge.changed.keys()
    is_declared_elsewhere = node is None and consumer is None
    if not (touched or is_declared_elsewhere or change.before.consumers != after.consumers):
        return False
    if (report := recheck(item.previous)) is None:
        return False
    if any(entry.node in (item.node, item.cause) for entry in report.not_checked):
        return False
    if item.kind == "full_refresh":
        return item.node not in report.full_refresh
    return not any(f.effect == "at_risk" and f.node == item.node for f in report.findings)


def _definition(project: Project, uid: str) -> str | None:
    consumer = project.consumers.get(uid)
    return digest(repr((sorted(consumer.uses), consumer.url))) if consumer else None


def _columns(node: Node) -> set[str]:
    return {column.name.lower() for column in node.catalog.columns} if node.catalog else set()


def _built_relation(node: Node) -> str | None:
    is_built = node.resource_type in ("model", "snapshot", "seed")
    return str(node.relation.folded()) if is_built and node.relation else None


def _relations(project: Project) -> set[str | None]:
    """A relation that has become a source is loaded by someone else, and so is no orphan."""
    return {str(node.relation.folded()) for node in project.nodes.values() if node.relation}
