"""A check's result as words, which the terminal and Markdown each lay out in their own way."""

from collections.abc import Collection, Iterator

from cost_pipeline.check.edits.cause_names import name_to_acknowledge, short_name
from cost_pipeline.check.report import Change, Finding, NotChecked, Report, Side
from cost_pipeline.money import format_money
from cost_pipeline.words import count, some

_NAMES_SHOWN = 5
_REASONS = {"file": "", "compiled": "{name}", "ref": "`{name}`", "source": "its table"}
_DOWNSTREAM = "upstream_not_checked"
_UNCHECKED_STATES = {
    "blocking": " The policy blocks this.",
    "warning": "",
    "info": " The policy allows this.",
}


def names(uids: list[str] | tuple[str, ...], most: int | None = _NAMES_SHOWN) -> str:
    return some([f"`{short_name(uid).replace('`', '')}`" for uid in uids], most)


def headline(report: Report, lead: str = "") -> str:
    """The verdict and its grounds. `lead` comes first among those."""
    live = [f for f in report.findings if not f.acknowledged and f.severity != "info"]
    phrases = {
        "fails": ("node fails", "nodes fail"),
        "drops": ("table loses data", "tables lose data"),
        "removed": ("relation goes stale", "relations go stale"),
        "diverges": ("table drifts", "tables drift"),
        "at_risk": ("thing is at risk", "things are at risk"),
        "costs": ("cost finding", "cost findings"),
        "note": ("note", "notes"),
    }
    counted = [
        (len({f.node for f in live if f.effect == e}), forms) for e, forms in phrases.items()
    ]
    unsure = [n for n in report.not_checked if not n.acknowledged and n.severity != "info"]
    unchecked = {entry.node for entry in unsure if entry.reason != _DOWNSTREAM}
    below = len({entry.node for entry in unsure} - unchecked)
    parts = [f"{number:,} {forms[number > 1]}" for number, forms in counted if number]
    if unchecked:
        parts.append(
            f"{len(unchecked):,} not checked" + f" ({below:,} more downstream)" * bool(below)
        )
    elif below:
        parts.append(f"{below:,} not checked")
    if not parts and (report.changes or not report.disabled):
        parts = [
            f"{count(len(report.changes), 'node')} changed" if report.changes else "no changes"
        ]
    if report.disabled:
        parts.append(f"{len(report.disabled):,} edited but disabled")
    parts = [lead, *parts] if lead else parts
    if waived := len(_cause_names(report, [f for f in report.findings if f.acknowledged])):
        parts.append(f"{waived} acknowledged")
    if report.cost.monthly_delta:
        parts.append(f"{format_money(report.cost.monthly_delta, signed=True)} a month")
    elif report.cost.monthly_delta is None and (most := report.cost.high) and most > 0:
        parts.append(f"up to {format_money(most, signed=True)} a month")
    return f"{report.verdict.capitalize()}: {', '.join(parts)}"


def to_acknowledge(report: Report) -> list[str]:
    """The names that accept what stops a merge: blocks, and edits that were not looked at."""
    entries: list[Finding | NotChecked] = [f for f in report.findings if f.severity == "blocking"]
    entries += [
        entry
        for entry in report.not_checked
        if entry.severity == "blocking" or (entry.unexamined and entry.severity != "info")
    ]
    return _cause_names(report, [entry for entry in entries if not entry.acknowledged])


def to_silence(report: Report) -> list[str]:
    """The names that accept everything above a note."""
    entries: list[Finding | NotChecked] = [*report.findings, *report.not_checked]
    return _cause_names(report, [e for e in entries if e.severity != "info" and not e.acknowledged])


def _cause_names(report: Report, entries: Collection[Finding | NotChecked]) -> list[str]:
    changes = {change.node: change for change in report.changes}
    causes = dict.fromkeys(entry.cause for entry in entries if entry.cause)
    return list(dict.fromkeys(name_to_acknowledge(uid, changes.get(uid)) for uid in causes))


def column_summary(change: Change, only: Collection[str] | None = None) -> str:
    """As in "loses `a`; gains `b`", of all its changed columns or `only` of these."""
    wanted = None if only is None else {name.lower() for name in only}
    groups = {
        "loses": change.columns_removed,
        "gains": change.columns_added,
        "retypes": change.columns_retyped,
    }
    kept = {
        verb: [name for name in columns if wanted is None or name.lower() in wanted]
        for verb, columns in groups.items()
    }
    return "; ".join(f"{verb} {names(columns, 3)}" for verb, columns in kept.items() if columns)


def skip_sentence(skipped: int, later: tuple[str, ...], most: int | None = _NAMES_SHOWN) -> str:
    next_to_fail = f" Of those, {names(later, most)} would fail next." if later else ""
    return f"dbt then skips {count(skipped, 'node')}.{next_to_fail}" if skipped else ""


def disabled_sentence(report: Report, most: int | None = _NAMES_SHOWN) -> str:
    if not report.disabled:
        return ""
    return f"Edited, but disabled under this target and so not run: {names(report.disabled, most)}."


def place(finding: Finding) -> str:
    parts = [finding.file and f"`{finding.file}`", finding.owner and f"owner `{finding.owner}`"]
    parts.append(finding.url and f"`{finding.url.replace('`', '')}`")
    parts.append(f"{finding.reach:,} built on it" if finding.reach else "")
    parts.append(finding.after and f"after {names([finding.after])} is fixed")
    return ", ".join(filter(None, parts))


def own_fix(finding: Finding) -> str:
    """For a finding that is listed under another of its rule."""
    where = place(finding)
    return f"{names([finding.node])}{f' ({where})' if where else ''}: {finding.fix}"


def unchecked_lines(report: Report, most: int | None = _NAMES_SHOWN) -> list[str]:
    grouped: dict[tuple[bool, str, str], dict[str, None]] = {}
    for entry in report.not_checked:
        is_downstream = entry.reason == _DOWNSTREAM
        message = "Downstream of the above." if is_downstream else entry.message
        state = " Acknowledged." if entry.acknowledged else _UNCHECKED_STATES[entry.severity]
        grouped.setdefault((is_downstream, message, state), {})[entry.node] = None
    ordered = sorted(grouped.items(), key=lambda item: item[0][0])
    return [f"{names(list(nodes), most)}: {text}{state}" for (_, text, state), nodes in ordered]


def change_rows(report: Report) -> list[tuple[str, str, str]]:
    """Name, what changed, and what the next run sends. Models come before tests."""
    ordered = sorted(report.changes, key=lambda c: (not c.operations, not column_summary(c)))
    return [(names([change.node]), _what(change), _sends(change)) for change in ordered]


def _what(change: Change) -> str:
    why = [
        _REASONS.get(r.kind, "{kind} `{name}`").format(kind=r.kind, name=r.name)
        for r in change.reasons
    ]
    because = f"by {some(list(filter(None, why)), _NAMES_SHOWN)}" if any(why) else ""
    # A report of the first release has no count.
    downstream = change.downstream or len(change.descendants)
    below = f"{downstream:,} downstream" if downstream else ""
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
