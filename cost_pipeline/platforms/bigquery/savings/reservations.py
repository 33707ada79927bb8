"""The reservations as they are now, and what a change of their jobs would do to the bill."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.platforms.bigquery.history import location
from cost_pipeline.platforms.bigquery.savings.autoscaler import Demand, Job
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import sql_list

PLATFORM = "bigquery"
JOB = """floor(epoch(started_at))::bigint as first_second,
    greatest(ceil(epoch(ended_at))::bigint, first_second + 1) as last_second,
    sum(usage_ms) / 1000 / (last_second - first_second)"""
"""A `Job`, from statements grouped by `ONE_JOB`. History shows only a job's mean slots."""
ONE_JOB = "account, statement_id, started_at, ended_at"
_HOUR = 3600


@dataclass(frozen=True)
class Reservation:
    id: str
    """`admin-project:US.name`."""
    baseline: float | None
    """None without the reservation timeline."""
    max_slots: int | None
    busiest_hour: float
    """The most autoscaled slots that it averaged over an hour."""

    @property
    def is_named(self) -> bool:
        return not self.id.endswith(".unnamed")

    @property
    def parts(self) -> tuple[str, str, str]:
        """Its administration project, location and name."""
        project, _, rest = self.id.rpartition(":")
        region, _, name = rest.partition(".")
        return project, location(region), name


@dataclass(frozen=True)
class Pool:
    """Reservations that draw on the same baselines and commitments, or one that has neither."""

    facts: Facts = field(compare=False, repr=False)
    reservations: tuple[Reservation, ...]
    region: str
    baseline: float
    committed: float
    price: float | None
    """Of a slot hour with no commitment; None if the bill shows none."""
    since: date
    """The first day with today's baselines. The amounts below are from then on."""
    used_hours: float
    scaled_hours: float
    idle_cost: float
    is_idle_known: bool
    """Else other projects, whose jobs we do not read, may use what looks idle."""

    @property
    def prepaid_slots(self) -> float:
        return max(self.baseline, self.committed)

    @property
    def days(self) -> int:
        return sum(day >= self.since for day in self.facts.days(PLATFORM))

    def demand(self, statements: str) -> Demand:
        """Of its jobs among these rows of fct_statement_costs."""
        ids = sql_list(each.id for each in self.reservations)
        jobs = self.facts.query(
            f"""select {JOB} from {statements}
            where platform = '{PLATFORM}' and list_contains({ids}, resource) and usage_ms > 0
            group by {ONE_JOB}"""
        )
        return Demand(jobs)

    @functools.cached_property
    def recent(self) -> Demand:
        during = f"{self.facts.during(PLATFORM)} and day >= date '{self.since}'"
        return self.demand(f"(from fct_statement_costs where {during})")

    @functools.cached_property
    def correction(self) -> float | None:
        """Billed autoscaling over replayed; None if the replay is too far off to price anything.

        Real jobs need their slots in bursts, so the bill is usually the higher.
        """
        replayed, slack = self.recent.scaled(self.prepaid_slots) / _HOUR, self.used_hours / 20
        if replayed > 1.5 * self.scaled_hours + slack or self.scaled_hours > 4 * replayed + slack:
            return None
        return self.scaled_hours / replayed if replayed > slack else 1

    def cost_of(self, slot_seconds: float) -> float | None:
        """What the bill would charge for this much replayed autoscaling."""
        if self.correction is None or (self.price is None and slot_seconds):
            return None
        return slot_seconds / _HOUR * self.correction * (self.price or 0)

    def fall_without(self, jobs: Iterable[Job], demand: Demand) -> float | None:
        """Baselines and commitments stay, so only autoscaled slots can go."""
        gone = ((start, end, -slots) for start, end, slots in jobs)
        fewer = -demand.scaled_more_with(gone, self.prepaid_slots)
        return self.cost_of(max(fewer, 0)) if self.scaled_hours else 0


def read_pools(facts: Facts) -> list[Pool]:
    """Those that were billed in the last week."""
    days = facts.days(PLATFORM)
    if not days:
        return []
    rows = facts.query(
        f"""
        with slots as (
            from fct_bigquery_slots
            where {facts.during(PLATFORM)} and currency = {sql_string(facts.currency)}
        ), newest as (
            select
                reservation, max(day) as last_day,
                arg_max(baseline_slots, hour) as baseline, arg_max(max_slots, hour) as max_slots
            from slots group by all
        )
        select
            account, region, edition, reservation, baseline, newest.max_slots,
            max(autoscaled_hours), arg_max(billed_baseline_slots, hour),
            arg_max(committed_slots, hour), arg_max(payg_price, hour),
            coalesce(max(day) filter (baseline_slots != baseline) + 1, date '{days[0]}')
        from slots join newest using (reservation)
        where last_day > date '{days[-1]}' - 7
        group by all order by all
        """
    )
    pools = defaultdict(list)
    for account, region, edition, name, baseline, most, busiest, *shared in rows:
        billed_baseline, committed, *_ = shared
        has_own_slots = not (committed or billed_baseline or baseline)
        key = (region, name if has_own_slots else f"{account} {edition}")
        pools[key].append((Reservation(name, baseline, most, busiest), *shared))
    return [_pool(facts, region, members) for (region, _), members in pools.items()]


def _pool(
    facts: Facts, region: str, members: list[tuple[Reservation, float, float, float | None, date]]
) -> Pool:
    reservations, billed_baselines, commitments, prices, changes = zip(*members, strict=True)
    baselines = [each.baseline for each in reservations]
    since = min(max(changes), facts.days(PLATFORM)[-1])
    [(used, scaled, idle, is_idle_known)] = facts.query(
        f"""
        select sum(used_hours), sum(autoscaled_hours),
            sum(unused_hours * unused_price * coalesce(idle_share, 1)), count(idle_share) > 0
        from fct_bigquery_slots
        where {facts.during(PLATFORM)} and day >= date '{since}'
            and list_contains({sql_list(each.id for each in reservations)}, reservation)
        """
    )
    return Pool(
        facts,
        reservations,
        region,
        baseline=max(billed_baselines) if None in baselines else sum(baselines),
        committed=max(commitments),
        price=next(filter(None, prices), None),
        since=since,
        used_hours=used or 0,
        scaled_hours=scaled or 0,
        idle_cost=idle or 0,
        is_idle_known=is_idle_known,
    )


def replay_cuts(facts: Facts) -> Mapping[tuple[str, int], float]:
    """The bill's fall without each cut of `cut_statements`, by reservation."""
    cuts: dict[str, dict[int, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for reservation, cut, start, end, slots in facts.query(
        f"""select resource, cut, {JOB} from cut_statements
        where platform = '{PLATFORM}' and product = 'reservation'
            and cut is not null and usage_ms > 0
        group by resource, cut, {ONE_JOB}"""
    ):
        cuts[reservation][cut].append((start, end, slots))
    falls = {}
    for pool in read_pools(facts):
        if touched := [each.id for each in pool.reservations if each.id in cuts]:
            demand = pool.demand("cut_statements")
            for reservation in touched:
                for cut, jobs in cuts[reservation].items():
                    if (fall := pool.fall_without(jobs, demand)) is not None:
                        falls[reservation, cut] = fall
    return falls
