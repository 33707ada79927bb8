"""Seeded, synthetic cost histories, with merges and an optional planted step."""

import random
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta

from cost_pipeline.insights.blame import Blamer, Build, LandedMerge
from cost_pipeline.insights.evidence import Activity, Contrast
from cost_pipeline.insights.findings import History, explain_shift, shifts_in
from cost_pipeline.insights.nodes import Lineage, NodeInfo, NodeKey
from cost_pipeline.insights.steps import SMALLEST_SHARE, Day

FIRST_DAY = date(2026, 1, 5)
DAILY_SPEND = 300.0
LOOKBACK = 63
NO_EVIDENCE = Contrast(Activity(), Activity())


@dataclass
class Company:
    lineage: Lineage
    histories: list[History] = field(default_factory=list)
    merges: list[LandedMerge] = field(default_factory=list)
    builds: dict = field(default_factory=dict)
    node: NodeKey | None = None
    day: date | None = None
    commit: str | None = None

    def steps_on(self, today):
        """What `why` finds when `today` is the last whole day."""
        end = (today - FIRST_DAY).days + 1
        seen = [
            replace(each, days=each.days[max(0, end - LOOKBACK) : end]) for each in self.histories
        ]
        merges = [merge for merge in self.merges if merge.merged_at.date() <= today]
        blamer = Blamer(merges, self.lineage, 7, lambda key, day: self.builds[key][day], day_ends)
        shifts = shifts_in(seen, SMALLEST_SHARE * DAILY_SPEND, blamer.deploy_days)
        return [explain_shift(*each, NO_EVIDENCE, blamer, "USD") for each in shifts]


def day_ends(platform, day):
    return datetime.combine(day + timedelta(1), time(), UTC)


def company(seed, days, step_share=0.0, nodes=200):
    """Nodes with skewed costs, noise, weekends, growth, full refreshes and skipped builds.

    A harmless merge lands on most weekdays. With `step_share`, one more merge makes a node dearer
    by that share of spend, and is deployed up to four days later, at any hour. Only that node
    then gets a history, as each is searched alone.
    """
    rng = random.Random(seed)
    names = [f"model.shop.m{number}" for number in range(nodes)]
    infos = [
        NodeInfo(
            "shop",
            name,
            materialized=rng.choice(["view", "table", "table", "incremental"]),
            parents=tuple(rng.sample(names[:number], min(number, rng.randint(1, 2)))),
        )
        for number, name in enumerate(names)
    ]
    made = Company(Lineage(infos))
    for offset in range(days):
        if offset % 7 < 5 and rng.random() < 0.8:
            _merge(made, rng, offset, rng.sample(names, rng.randint(1, 2)))

    deployed = None
    if step_share:
        target = rng.choice(infos[1:])
        merged = rng.randrange(21, days - 14)
        touched = target.node if rng.random() < 0.7 else rng.choice(target.parents)
        landed = _merge(made, rng, merged, [touched])
        deployed = merged + landed.merged_at.hour / 24 + rng.uniform(0.05, 4)
        made.node, made.commit = target.key, landed.commit

    weights = [rng.lognormvariate(0, 1.3) for _ in infos]
    for info, weight in zip(infos, weights, strict=True):
        if made.node and info.key != made.node:
            continue
        level = DAILY_SPEND * weight / sum(weights)
        extra = step_share * DAILY_SPEND if info.key == made.node else 0
        series, made.builds[info.key], first = _days(rng, days, level, extra, deployed)
        made.histories.append(History(info.node, info.node, "databricks", series, "shop"))
        made.day = first or made.day
    return made


def _merge(made, rng, offset, nodes):
    merged_at = datetime.combine(FIRST_DAY + timedelta(offset), time(rng.randint(8, 18)), UTC)
    landed = LandedMerge(
        commit=f"{rng.getrandbits(160):040x}",
        merged_at=merged_at,
        title="Change a model",
        project="shop",
        changed=dict.fromkeys(nodes, "modified"),
    )
    made.merges.append(landed)
    return landed


def _days(rng, days, level, extra, deployed):
    runs = rng.choice([1, 1, 2, 4, 6, 24])
    weekend = rng.choice([1, 1, 1, 0.8, 0.5, 0])
    noise, growth = rng.uniform(0.05, 0.3), rng.uniform(0, 0.004)
    series, builds, first_dearer = [], {}, None
    for offset in range(days):
        day = FIRST_DAY + timedelta(offset)
        rhythm = (weekend if day.weekday() > 4 else 1) * 7 / (5 + 2 * weekend)
        volume = rhythm * (1 + growth) ** offset * rng.lognormvariate(0, 0.05)
        builds[day] = []
        for run in range(runs if rhythm else 0):
            if rng.random() < 0.02:
                continue
            dearer = bool(extra) and offset + (run + 0.5) / runs >= deployed
            first_dearer = first_dearer or (day if dearer else None)
            cost = (level + extra * dearer) / runs * volume * rng.lognormvariate(0, noise)
            started_at = datetime.combine(day, time(), UTC) + timedelta((run + 0.5) / runs)
            builds[day].append(Build(started_at, cost))
        full_refresh = rng.uniform(3, 10) if rng.random() < 0.02 else 1
        total = sum(build.cost for build in builds[day]) * full_refresh
        series.append(Day(day, total, len(builds[day])))
    return series, builds, first_dearer
