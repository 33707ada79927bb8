"""What `push` reports."""

from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from cost_pipeline.render.formats.markdown import one_line
from cost_pipeline.render.merges.items import items_text
from cost_pipeline.store.state.baseline_files import Baseline
from cost_pipeline.store.state.records import Merge, OpenItem
from cost_pipeline.words import count, some


class Coverage(Struct, frozen=True):
    total: int
    in_catalog: int
    tests: int


class Pushed(Struct, frozen=True, kw_only=True):
    merge: Merge
    models: Coverage
    sources: Coverage
    opened: tuple[OpenItem, ...]
    closed: tuple[OpenItem, ...]
    items: tuple[OpenItem, ...]
    """All that are open now, widest reach first."""
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, baseline: Baseline, open_before: Collection[str], warnings: list[str]) -> "Pushed":
        items = sorted(baseline.items, key=lambda item: -item.reach)
        still_open = tuple(item for item in items if not item.closed_at)
        if stale := baseline.project.stale_files:
            warnings = [*warnings, f"Edited since the compile: {some(stale, 5)}."]
        return cls(
            merge=baseline.merge,
            models=coverage(baseline, "model"),
            sources=coverage(baseline, "source"),
            opened=tuple(item for item in still_open if item.id not in open_before),
            closed=tuple(item for item in items if item.closed_at and item.id in open_before),
            items=still_open,
            warnings=tuple(warnings),
        )


def coverage(baseline: Baseline, resource_type: str) -> Coverage:
    nodes = baseline.project.nodes
    own = {uid: node for uid, node in nodes.items() if node.resource_type == resource_type}
    tests = (node for node in nodes.values() if node.resource_type in ("test", "unit_test"))
    built = [node for node in own.values() if not node.is_ephemeral]
    return Coverage(
        total=len(built),
        in_catalog=sum(node.catalog is not None for node in built),
        tests=sum((test.attached_node or next(iter(test.parents), "")) in own for test in tests),
    )


def pushed_text(pushed: Pushed) -> str:
    merge = pushed.merge
    lines = [
        f"Stored the baseline of {merge.project} at {merge.commit[:12]}. {merge.title}".strip()
    ]
    for name, found in (("Models", pushed.models), ("Sources", pushed.sources)):
        lines.append(
            f"{name}: {found.in_catalog} of {found.total} match the catalog, and they declare "
            f"{count(found.tests, 'test')}."
        )
    if merge.previous:
        kinds = Counter[str](merge.changed.values())
        counts = ", ".join(f"{kinds[k]} {k}" for k in ("added", "modified", "removed"))
        lines.append(f"Since {merge.previous[:12]}: {counts}.")
    if merge.earlier_commits:
        lines.append(f"Earlier merges with no baseline in that diff: {len(merge.earlier_commits)}.")
    lines += [f"Closed {item.id}: {item.message}" for item in pushed.closed]
    lines += [f"Warning: {warning}" for warning in pushed.warnings]
    return "\n".join([*map(one_line, lines), items_text(pushed.items, pushed.opened)])
