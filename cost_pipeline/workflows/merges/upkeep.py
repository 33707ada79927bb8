"""Close items on evidence from outside the manifests, and keep the forge's issues in step."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.forges.protocol import Forge
from cost_pipeline.render.merges.items import issue_body, issue_marker, issue_title
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.marts import has_marts, open_marts
from cost_pipeline.store.queries.production import shows_done
from cost_pipeline.store.state.records import OpenItem
from cost_pipeline.store.state.state_file import State
from cost_pipeline.workflows.saved_state import rebuild_outdated_marts


def close_done(
    settings: Settings, items: Iterable[OpenItem], named: Collection[str] = ()
) -> list[OpenItem]:
    """Close what people say is done, and the refreshes and drops that the ledger shows."""
    done = {*named, *settings.ci.closed_items}
    items = [_closed(item) if item.id in done and not item.closed_at else item for item in items]
    if not has_marts(settings.home) or all(item.closed_at for item in items):
        return items
    rebuild_outdated_marts(settings)
    with open_marts(settings.home) as marts:
        return [
            _closed(item) if not item.closed_at and shows_done(marts, item) else item
            for item in items
        ]


def sync_issues(forge: Forge, items: Iterable[OpenItem]) -> list[OpenItem]:
    """File each open item once. Closing an item closes its issue, and the other way round."""
    items = list(items)
    if all(item.closed_at and not item.issue_url for item in items):
        return items
    # Found by their markers, so that a crash after filing one cannot lead to a second.
    issues = {issue.body.partition("\n")[0].strip(): issue for issue in forge.own_issues()}
    synced = []
    for item in items:
        issue = issues.get(issue_marker(item))
        if issue is None and not item.closed_at and not item.issue_url:
            issue = forge.file_issue(issue_title(item), issue_body(item))
        if issue and issue.is_open and item.closed_at:
            forge.close_issue(issue)
        if issue and not issue.is_open and not item.closed_at:
            item = _closed(item)
        synced.append(replace(item, issue_url=issue.url) if issue else item)
    return synced


def current_items(settings: Settings, close: Iterable[str] = ()) -> list[OpenItem]:
    """The store's open items, after closing the named ones and those that the ledger shows done."""
    state, close = State(settings.home), set(close)
    before = state.open_items()
    if unknown := close - {item.id for item in before}:
        raise InputError(
            f"There is no open item {', '.join(sorted(unknown))}.",
            "`cost-pipeline items` lists their ids.",
        )
    after = close_done(settings, before, close)
    if closed := [item for item in after if item.closed_at]:
        state.save_items(closed)
    return [item for item in after if not item.closed_at]


def _closed(item: OpenItem) -> OpenItem:
    return replace(item, closed_at=datetime.now(UTC))
