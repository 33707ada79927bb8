"""From the kinds' offers to a ranked list, and a total that counts nothing twice."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Kind, Missing, Offer
from cost_pipeline.insights.savings.saving import Saving
from cost_pipeline.money import format_money

GROUP = "small-"
"""Begins the id of an entry that stands for the small savings of one kind."""
LEAST_MONTHLY = 1
_SMALL_MONTHLY = 25
_ALWAYS_LISTED = 3
"""This many of each kind keep an entry of their own, however small."""
_ID_LENGTH = 8


@dataclass(frozen=True)
class Found:
    """An offer, with the kind that found it and the workloads whose cost it moves."""

    kind: Kind
    offer: Offer
    falls: dict[Workload, float]
    team: str | None

    @property
    def name(self) -> str:
        return self.offer.kind or self.kind.name

    @property
    def id(self) -> str:
        offer = self.offer
        key = "\n".join((self.kind.name, offer.project or "", offer.subject, offer.variant))
        return hashlib.sha256(key.encode()).hexdigest()[:_ID_LENGTH]

    @property
    def lowered(self) -> dict[Workload, float]:
        return {workload: fall for workload, fall in self.falls.items() if fall > 0}


def worthwhile(daily: float) -> bool:
    return per_month(daily) >= LEAST_MONTHLY


def find_all(facts: Facts, kinds: Iterable[Kind]) -> tuple[list[Found], list[Missing]]:
    found, missing = [], []
    for kind in kinds:
        for result in kind.find(facts):
            if isinstance(result, Missing):
                missing.append(result)
                continue
            each = _within_its_cost(facts, kind, result)
            if each.offer.daily is None or worthwhile(each.offer.daily):
                found.append(each)
    return found, list(dict.fromkeys(missing))


def without_the_stopped(found: Sequence[Found]) -> list[Found]:
    """Leave out the savings on work that another saving stops altogether."""
    stopped = {
        workload
        for each in found
        if each.kind.stops
        for workload, fall in each.lowered.items()
        if fall >= workload.cost * 0.999
    }
    return [
        each
        for each in found
        if each.kind.stops or not (each.lowered and stopped.issuperset(each.lowered))
    ]


def total(found: Iterable[Found]) -> float:
    """All of them together. Two that each halve one workload save three quarters of it."""
    left: dict[Workload, float] = defaultdict(lambda: 1.0)
    together = 0.0
    for each in sorted(found, key=lambda each: (not each.kind.stops, -(each.offer.daily or 0))):
        lowered = each.lowered
        remaining = sum(fall * left[workload] for workload, fall in lowered.items())
        together += (each.offer.daily or 0) * (remaining / sum(lowered.values()) if lowered else 1)
        for workload, fall in lowered.items():
            left[workload] *= max(0, 1 - fall / workload.cost) if workload.cost else 0
    return together


def as_saving(facts: Facts, found: Found) -> Saving:
    offer = found.offer
    monthly, low, high = (
        None if daily is None else per_month(daily)
        for daily in (offer.daily, offer.low, offer.high)
    )
    is_node = ":" not in offer.subject.partition(".")[0]
    return Saving(
        id=found.id,
        kind=found.name,
        subject=None if found.kind.is_ceiling else offer.subject,
        node=offer.subject if is_node else offer.details.get("node"),
        team=found.team,
        monthly=monthly,
        low=low,
        high=high,
        certainty="unknown" if monthly is None else offer.certainty,
        title=offer.title,
        evidence=offer.evidence,
        action=offer.change.action,
        edit=offer.change.edit,
        terraform=offer.change.terraform,
        next_steps=offer.change.next_steps,
        trade_off=offer.trade_off,
        can_fix=bool(offer.change.models),
        project=offer.project,
        related=tuple(workload.subject for workload in found.lowered),
    )


def ranked(savings: Iterable[Saving], currency: str, *, group: bool = True) -> tuple[Saving, ...]:
    """Largest first. With `group`, the many small ones of a kind are one entry."""
    by_kind = defaultdict(list)
    for saving in sorted(savings, key=_order):
        by_kind[saving.kind].append(saving)
    entries: list[Saving] = []
    for alike in by_kind.values():
        large = sum((saving.monthly or 0) >= _SMALL_MONTHLY for saving in alike)
        listed = max(large, _ALWAYS_LISTED)
        small = alike[listed:] if group else []
        entries += [*alike[:listed], _grouped(small, currency)] if len(small) > 1 else alike
    return tuple(sorted(entries, key=_order))


def _order(saving: Saving) -> tuple[bool, Decimal, str]:
    return saving.monthly is None, -(saving.monthly or Decimal(0)), saving.title


def _grouped(small: Sequence[Saving], currency: str) -> Saving:
    kind, teams = small[0].kind, {saving.team for saving in small}
    figures = [saving.monthly for saving in small if saving.monthly is not None]
    limit = format_money(Decimal(_SMALL_MONTHLY), currency)
    return Saving(
        id=f"{GROUP}{kind}",
        kind=kind,
        node=None,
        team=teams.pop() if len(teams) == 1 else None,
        monthly=sum(figures, Decimal(0)) if figures else None,
        certainty="estimated" if figures else "unknown",
        title=f"{small[0].title}, and {len(small) - 1:,} more like it",
        evidence=(f"Each of these {len(small):,} saves under {limit} a month, or has no figure.",),
        action="To see each one's edit, run:",
        edit=f"cost-pipeline savings --kind {kind}",
        parts=tuple(small),
    )


def _within_its_cost(facts: Facts, kind: Kind, offer: Offer) -> Found:
    """No saving is larger than what its workloads cost."""
    falls = {
        workload: min(fall, workload.cost)
        for subject, fall in (offer.falls or {offer.subject: offer.daily or 0}).items()
        if (workload := facts.workload(subject, offer.project))
    }
    costs = [workload.cost for workload, fall in falls.items() if fall > 0]
    if offer.daily is not None and costs and len(falls) == max(len(offer.falls), 1):
        offer = replace(offer, daily=min(offer.daily, sum(costs)))
    own = facts.workload(offer.subject, offer.project)
    teams = (workload.team for workload in (own, *falls) if workload)
    return Found(kind, offer, falls, next(filter(None, teams), None))
