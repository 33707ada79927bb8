"""A check's result as words, which the terminal and Markdown each lay out in their own way."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cost_pipeline.check.edits.cause_names import shared_cause, short_name
from cost_pipeline.check.report import Change, Finding, Report, Side
from cost_pipeline.money import format_money
from cost_pipeline.words import count, some

_NAMES_SHOWN = 5
_REASONS = {"file": "", "compiled": "{name}", "ref": "`{name}`", "source": "its table"}


@dataclass(frozen=True)
class Line:
    """One finding, and the others like it."""

    finding: Finding
    others: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """All that one cause does."""

    title: str
    severity: str
    acknowledged: bool
    lines: tuple[Line, ...]
    skipped: int
    later: tuple[str, ...]
    """Skipped nodes that have the same fault."""


def names(uids: list[str] | tuple[str, ...], most: int | None = _NAMES_SHOWN) -> str:
    return some([f"`{short_name(uid).replace('`', '')}`" for uid in uids], most)


def headline(report: Report) -> str:
    live = [f for f in report.findings if not f.acknowledged and f.severity != "info"]
    phrases = {
        "fails": ("node fails", "nodes fail"),
        "drops": ("table drops a column", "tables drop columns"),
        "removed": ("relation goes stale", "relations go stale"),
        "diverges": ("table drifts", "tables drift"),
        "at_risk": ("thing is at risk", "things are at risk"),
        "costs": ("cost finding", "cost findings"),
        "note": ("note", "notes"),
    }
    counted = [
        (len({f.node for f in live if f.effect == e}), forms) for e, forms in phrases.items()
    ]
    unchecked = {entry.node for entry in report.not_checked if not entry.acknowledged}
    counted.append((len(unchecked), ("not checked", "not checked")))
    parts = [f"{number:,} {forms[number > 1]}" for number, forms in counted if number]
    if not parts:
        parts = [
            f"{count(len(report.changes), 'node')} changed" if report.changes else "no changes"
        ]
    if waived := sum(entry.acknowledged for entry in entries(report)):
        parts.append(f"{waived} acknowledged")
    if report.cost.monthly_delta:
        parts.append(f"{format_money(report.cost.monthly_delta, signed=True)} a month")
    elif report.cost.monthly_delta is None and (most := report.cost.high) and most > 0:
        parts.append(f"up to {format_money(most, signed=True)} a month")
    return f"{report.verdict.capitalize()}: {', '.join(parts)}"


def entries(report: Report) -> list[Entry]:
    """One for each cause, worst first. A macro is one cause, however many models call it."""
    changes = {change.node: change for change in report.changes}
    grouped: dict[tuple[str, str, bool], list[Finding]] = {}
    causes = {finding.cause for finding in report.findings}
    settings = {
        c.node: c.reasons[0] for c in report.changes if _is_only_config(c) and c.node in causes
    }
    reach = Counter(settings.values())
    for finding in report.findings:
        setting = settings.get(finding.cause)
        # The same setting on many models is most likely one line of dbt_project.yml.
        is_common = setting and reach[setting] > _NAMES_SHOWN
        shared = setting if is_common else shared_cause(changes.get(finding.cause))
        kind, name = (shared.kind, shared.name) if shared else ("", finding.cause)
        grouped.setdefault((kind, name, finding.acknowledged), []).append(finding)
    found = [
        _entry(f"{kind} `{name}`" if kind else _title(name, changes.get(name)), findings)
        for (kind, name, _), findings in grouped.items()
    ]
    return sorted(found, key=lambda entry: entry.acknowledged)


def _is_only_config(change: Change) -> bool:
    return [reason.kind for reason in change.reasons] == ["config"]


def _entry(title: str, findings: list[Finding]) -> Entry:
    alike: dict[tuple[str, str, tuple[str, ...]], list[Finding]] = {}
    later = [f for f in findings if f.after and f.effect == "note"]
    for finding in findings:
        if not (finding.after and finding.effect == "note"):
            columns = finding.columns if finding.effect in ("fails", "drops") else ()
            alike.setdefault((finding.rule, finding.severity, columns), []).append(finding)
    lines = []
    for first, *rest in alike.values():
        others = dict.fromkeys(f.node for f in rest if f.node != first.node)
        lines.append(Line(first, tuple(others)))
    return Entry(
        title=title,
        severity=findings[0].severity,
        acknowledged=findings[0].acknowledged,
        lines=tuple(lines),
        skipped=len({uid for finding in findings for uid in finding.skips}),
        later=tuple(dict.fromkeys(finding.node for finding in later)),
    )


def _title(uid: str, change: Change | None) -> str:
    name = names([uid])
    if change is None:
        return name
    if change.kind != "modified":
        return f"{name} is {'new' if change.kind == 'added' else 'removed'}"
    return f"{name} {column_summary(change) or 'changes'}"


def column_summary(change: Change) -> str:
    groups = (
        ("loses", change.columns_removed),
        ("gains", change.columns_added),
        ("retypes", change.columns_retyped),
    )
    return "; ".join(f"{verb} {names(columns, 3)}" for verb, columns in groups if columns)


def skip_sentence(entry: Entry, most: int | None = _NAMES_SHOWN) -> str:
    if not entry.skipped:
        return ""
    later = f" Of those, {names(entry.later, most)} would fail next." if entry.later else ""
    return f"dbt then skips {count(entry.skipped, 'node')}.{later}"


def place(finding: Finding) -> str:
    parts = [finding.file and f"`{finding.file}`", finding.owner and f"owner `{finding.owner}`"]
    parts.append(finding.url and f"`{finding.url.replace('`', '')}`")
    parts.append(f"{finding.reach:,} built on it" if finding.reach else "")
    parts.append(finding.after and f"after {names([finding.after])} is fixed")
    return ", ".join(filter(None, parts))


def unchecked_lines(report: Report, most: int | None = _NAMES_SHOWN) -> list[str]:
    grouped: dict[tuple[str, bool], dict[str, None]] = {}
    for entry in report.not_checked:
        is_downstream = entry.reason == "upstream_not_checked"
        message = "Downstream of the above." if is_downstream else entry.message
        grouped.setdefault((message, entry.acknowledged), {})[entry.node] = None
    ordered = sorted(grouped.items(), key=lambda item: item[0][0].startswith("Downstream"))
    return [
        f"{names(list(nodes), most)}: {message}{' Acknowledged.' * acknowledged}"
        for (message, acknowledged), nodes in ordered
    ]


def change_rows(report: Report) -> list[tuple[str, str, str]]:
    """Name, what changed, and what the next run sends. Models come before tests."""
    ordered = sorted(report.changes, key=lambda c: (not c.operations, not column_summary(c)))
    return [(names([change.node]), _what(change), _sends(change)) for change in ordered]


def _what(change: Change) -> str:
    why = [
        _REASONS.get(r.kind, "{kind} `{name}`").format(kind=r.kind, name=r.name)
        for r in change.reasons
    ]
    because = f"by {', '.join(filter(None, why))}" if any(why) else ""
    below = f"{len(change.descendants):,} downstream" if change.descendants else ""
    read = f"feeds {names(change.exposures, 3)}" if change.exposures else ""
    parts = [f"{change.kind} {because}".strip(), column_summary(change), below, read]
    return "; ".join(filter(None, parts))


def _sends(change: Change) -> str:
    return ", ".join(
        f"{step.operation} `{step.column}`" if step.column else step.operation
        for step in change.operations
    )


def footnotes(report: Report) -> Iterator[str]:
    provenance = report.provenance
    yield from provenance.notices
    if report.ignored:
        yield f"Ignored by policy: {names(report.ignored)}."
    sides = [_side("base", provenance.base)] if provenance.base else []
    sides.append(_side("head", provenance.head))
    selection = f"; selected `{' '.join(provenance.selection)}`" if provenance.selection else ""
    yield f"`{provenance.project}` as {provenance.dialect} SQL; {'; '.join(sides)}{selection}."


def _side(label: str, side: Side) -> str:
    commit = f" `{side.commit[:8]}`" if side.commit else ""
    catalog = " with a catalog" if side.has_catalog else ""
    return f"{label}{commit} from dbt {side.dbt_version or 'of an unknown version'}{catalog}"
