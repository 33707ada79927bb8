"""A label acknowledges the findings that were on show when it was set, and no later ones.

Our comment remembers, in its hidden first line, what it last showed and what each label covers. So
the sensors and CI share one record, and no clocks are compared.
"""

import base64
import hashlib
from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Decimal

import msgspec
from msgspec import Struct

from cost_pipeline.check.edits.cause_names import names_of_cause
from cost_pipeline.check.report import Finding, NotChecked, Report
from cost_pipeline.check.verdict import decide
from cost_pipeline.forges.protocol import Forge, Label, PullRequest
from cost_pipeline.render.pull_requests.comment import label_for
from cost_pipeline.words import count

Entry = Finding | NotChecked

_MOST_REMEMBERED = 1000
_FINGERPRINT_BYTES = 6
_COST_DRIFT = Decimal("1.25")
"""Estimates move a little with each day's history, which must not undo an acknowledgement."""


class Seen(Struct, frozen=True, array_like=True):
    fingerprints: frozenset[bytes] = frozenset()
    monthly: Decimal | None = None


class Memory(Struct, frozen=True):
    head: str = ""
    checked_at: datetime | None = None
    shown: Seen = Seen()
    covered: dict[str, Seen] = {}
    """By the event that set the label."""

    def encode(self) -> str:
        return base64.b64encode(msgspec.msgpack.encode(self, order="deterministic")).decode()

    @classmethod
    def decode(cls, text: str) -> "Memory":
        """A comment that someone has edited into nonsense remembers nothing."""
        try:
            return msgspec.msgpack.decode(base64.b64decode(text), type=cls)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return cls()


def read_labels(forge: Forge, pull: PullRequest, prefix: str) -> list[Label]:
    names = sorted(name for name in pull.labels if name.lower().startswith(prefix.lower()))
    return forge.labels(pull.number, names) if names else []


def acknowledge(
    report: Report, labels: Iterable[Label], prefix: str, memory: Memory, just_set: Collection[str]
) -> tuple[Report, Memory, list[str]]:
    """Apply the labels. Gives the new report, what to remember, and a note on each label.

    `just_set` names labels that are known to have been set on this very head.
    """
    worst_first: list[Entry] = [f for f in report.findings if f.severity == "blocking"]
    worst_first += [f for f in report.findings if f.severity == "warning"]
    entries = [*worst_first, *report.not_checked][:_MOST_REMEMBERED]
    now = Seen(frozenset(map(_fingerprint, entries)), report.cost.monthly_delta)
    causes = {
        cause: {
            spelling.lower()
            for name in names_of_cause(report, cause)
            for spelling in (prefix + name, f"{prefix} {name}", label_for(prefix, name))
        }
        for cause in {entry.cause or entry.node for entry in entries}
    }
    covered, notes = {}, []
    for label in labels:
        who = f"`{label.name}`, set by `{label.set_by}`,"
        if not label.may_write:
            covered[label.event] = Seen()
            notes.append(f"{who} is ignored: it takes write access to acknowledge.")
            continue
        own = {cause for cause, names in causes.items() if label.name.lower() in names}
        named = [entry for entry in entries if (entry.cause or entry.node) in own]
        then = memory.covered.get(label.event, now if label.name in just_set else memory.shown)
        accepted = [entry for entry in named if _covers(then, entry, now)]
        covered[label.event] = Seen(frozenset(map(_fingerprint, accepted)), then.monthly)
        notes.append(f"{who} {_effect(len(accepted), len(named) - len(accepted))}")
    marked = frozenset().union(*(seen.fingerprints for seen in covered.values()))
    if marked:
        report = decide(report, lambda e: _fingerprint(e) in marked)
    return report, Memory(shown=now, covered=covered), notes


def _fingerprint(entry: Entry) -> bytes:
    what = (entry.rule, entry.columns) if isinstance(entry, Finding) else entry.reason
    identity = repr((entry.node, entry.cause, what)).encode()
    return hashlib.blake2b(identity, digest_size=_FINGERPRINT_BYTES).digest()


def _covers(then: Seen, entry: Entry, now: Seen) -> bool:
    if _fingerprint(entry) not in then.fingerprints:
        return False
    if not isinstance(entry, Finding) or entry.effect != "costs" or now.monthly == then.monthly:
        return True
    if now.monthly is None or then.monthly is None:
        return False
    return now.monthly <= max(then.monthly * _COST_DRIFT, Decimal(0))


def _effect(accepted: int, later: int) -> str:
    if not accepted and not later:
        return "matches no finding."
    said = f"acknowledges {count(accepted, 'finding')}"
    if later:
        return f"{said}; {later} came after it. Remove the label and add it again to cover those."
    return f"{said}."
