"""Names the merge behind a step, or says that there is none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import Lineage, NodeKey
from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.steps import Shift, best_split
from cost_pipeline.money import format_money

# How likely a merge is to be the cause, beside one that edited the node itself just before.
_ODDS_BY_REMOTENESS = (1, 0.25, 0.02)
_ODDS_IF_INDIRECT = 0.5
_ODDS_FOR_EACH_DAY_OVERDUE = 0.3


@dataclass(frozen=True)
class Estimate:
    """What a check said that one node would add to the monthly bill."""

    monthly: Decimal | None
    low: Decimal | None
    high: Decimal | None
    method: str


@dataclass(frozen=True, kw_only=True)
class LandedMerge:
    """A merge to the production branch."""

    commit: str
    merged_at: datetime
    title: str
    project: str | None = None
    number: int | None = None
    url: str | None = None
    changed: Mapping[str, str] = field(default_factory=dict)
    """Unique id to `added`, `removed` or `modified`."""
    indirect: frozenset[str] = frozenset()
    """Those of `changed` that only use a changed macro, var or package."""
    estimates: Mapping[str, Estimate] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"#{self.number}" if self.number else self.commit[:7]

    def is_of(self, project: str | None) -> bool:
        return None in (project, self.project) or project == self.project


@dataclass(frozen=True)
class Blame:
    merges: Sequence[LandedMerge]
    """Those that could explain a step, likeliest first."""
    evidence: Sequence[str]


@dataclass(frozen=True)
class Build:
    started_at: datetime
    cost: float


@dataclass(frozen=True)
class _Suspect:
    merge: LandedMerge
    touched: str
    remoteness: int
    """0: the node itself. 1: what its query runs or scans. 2: further upstream."""


@dataclass(frozen=True)
class Blamer:
    """Ranks the merges that could have caused a step, by their timing and by lineage."""

    merges: Sequence[LandedMerge]
    lineage: Lineage
    lag_days: int
    builds_on: Callable[[NodeKey, date], Sequence[Build]]
    day_ends: Callable[[str, date], datetime]
    """When a platform's billing day ends."""

    def deploy_days(self, key: NodeKey) -> set[date]:
        """The days on which an edit to the node, or to what it reads, would usually first show."""
        if not self.merges:
            return set()
        near = (key, *self.lineage.ancestors(key, through_tables=False))
        return {
            merge.merged_at.date() + timedelta(lag)
            for each in near
            for merge in self._merges_by_node.get(each.node, ())
            if merge.is_of(key.project)
            for lag in range(self._usual_lag + 2)
        }

    @cached_property
    def _merges_by_node(self) -> Mapping[str, list[LandedMerge]]:
        by_node = defaultdict(list)
        for merge in self.merges:
            for node in merge.changed:
                by_node[node].append(merge)
        return by_node

    @property
    def _usual_lag(self) -> int:
        """The setting is the longest lag; most deploys take no more than half of it."""
        return (self.lag_days + 1) // 2

    def blame(self, key: NodeKey, platform: str, shift: Shift) -> Blame:
        suspects = self._suspects(key, shift, self._deployable(key, platform, shift.day))
        if not suspects:
            return Blame((), [self._no_merge_found(shift)])
        return Blame([each.merge for each in suspects], [*self._why_blamed(suspects, key, shift)])

    def recent_edits(self, key: NodeKey, platform: str, day: date) -> list[str]:
        """For a spike: an edit is often followed by one full refresh."""
        edits = [each for each in self._deployable(key, platform, day) if key.node in each.changed]
        return [
            f"Merge {merge.label} {merge.changed[key.node]} it {_how_long_before(day, merge)}."
            for merge in edits[-1:]
        ]

    def _deployable(self, key: NodeKey, platform: str, day: date) -> list[LandedMerge]:
        # A deploy late in the day first shows on the next one.
        earliest = datetime.combine(day, time(), UTC) - timedelta(self.lag_days + 1)
        latest = self.day_ends(platform, day)
        return [
            merge
            for merge in self.merges
            if earliest <= merge.merged_at < latest and merge.is_of(key.project)
        ]

    def _suspects(self, key: NodeKey, shift: Shift, merges: list[LandedMerge]) -> list[_Suspect]:
        remoteness = {key.node: 0}
        # An edit upstream changes what a build reads, not how often it runs.
        if merges and shift.kind == "cost_per_build":
            for distance, through_tables in ((1, False), (2, True)):
                for ancestor in self.lineage.ancestors(key, through_tables=through_tables):
                    remoteness.setdefault(ancestor.node, distance)
        suspects = []
        for merge in merges:
            if touched := next((node for node in remoteness if node in merge.changed), None):
                suspects.append(_Suspect(merge, touched, remoteness[touched]))
        too_late = self._landed_too_late([suspect.merge for suspect in suspects], key, shift)
        expected = {"new": "added", "removed": "removed"}.get(shift.kind)
        return sorted(
            suspects,
            key=lambda suspect: (
                suspect.merge.commit in too_late,
                expected is not None and suspect.merge.changed[suspect.touched] != expected,
                not _foresaw(suspect.merge.estimates.get(key.node), shift),
                -self._odds(suspect, shift.day),
                -suspect.merge.merged_at.timestamp(),
            ),
        )

    def _odds(self, suspect: _Suspect, day: date) -> float:
        """A near edit beats a far one, unless it should have shown days sooner."""
        merge = suspect.merge
        overdue = max(0, (day - merge.merged_at.date()).days - self._usual_lag)
        return (
            _ODDS_BY_REMOTENESS[suspect.remoteness]
            * (_ODDS_IF_INDIRECT if suspect.touched in merge.indirect else 1)
            * _ODDS_FOR_EACH_DAY_OVERDUE**overdue
        )

    def _landed_too_late(self, merges: list[LandedMerge], key: NodeKey, shift: Shift) -> set[str]:
        """The commits of the step's own day that came after its first build at the new cost."""
        per_build = shift.kind == "cost_per_build" and shift.builds_before and shift.builds_after
        if len(merges) < 2 or not per_build:
            return set()
        old, new = shift.cost_before / shift.builds_before, shift.cost_after / shift.builds_after
        builds = sorted(self.builds_on(key, shift.day), key=lambda build: build.started_at)
        if not builds:
            return set()
        first = builds[best_split([build.cost for build in builds], old, new, range(len(builds)))]
        return {merge.commit for merge in merges if merge.merged_at > first.started_at}

    def _why_blamed(self, suspects: list[_Suspect], key: NodeKey, shift: Shift) -> Iterable[str]:
        merge, touched = suspects[0].merge, suspects[0].touched
        name = f"`{short_name(touched)}`"
        what = ("it", f"{name}, which it reads,", f"{name}, further upstream,")[
            suspects[0].remoteness
        ]
        when = _how_long_before(shift.day, merge)
        how = ", through a macro, var or package" if touched in merge.indirect else ""
        yield f"Merge {merge.label} {merge.changed[touched]} {what} {when}{how}."
        estimate = merge.estimates.get(key.node)
        if estimate and estimate.monthly is not None:
            predicted = format_money(estimate.monthly, signed=True)
            yield f"Its check predicted {predicted} a month for this node."
        if others := [suspect.merge.label for suspect in suspects[1:]]:
            yield f"Less likely, but also in time and in its lineage: {', '.join(others)}."

    def _no_merge_found(self, shift: Shift) -> str:
        lead = (
            "Look at the data it reads and the compute it runs on."
            if shift.kind == "cost_per_build"
            else "Look at the jobs' schedules and selectors."
        )
        if not self.merges:
            return f"No merge explains it: none is known for these days. {lead}"
        scope = "it or its inputs" if shift.kind == "cost_per_build" else "it"
        return (
            f"No merge explains it: none touched {scope} in the {self.lag_days} days before. {lead}"
        )


def _how_long_before(day: date, merge: LandedMerge) -> str:
    lag = (day - merge.merged_at.date()).days
    return "the same day" if lag < 1 else "a day earlier" if lag == 1 else f"{lag} days earlier"


def _foresaw(estimate: Estimate | None, shift: Shift) -> bool:
    """The check predicted a good part of this move."""
    moved = per_month(shift.cost_after - shift.cost_before)
    return bool(estimate and estimate.monthly and moved and estimate.monthly / moved > 0.25)
