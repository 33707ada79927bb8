"""Savings on slots: a baseline that idles, and work that is on the dearer pricing model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from cost_pipeline.insights.savings.dbt_changes import set_config
from cost_pipeline.insights.savings.facts import Facts, Workload
from cost_pipeline.insights.savings.offer import Change, Missing, Offer, Offered
from cost_pipeline.insights.savings.ranking import worthwhile
from cost_pipeline.platforms.bigquery.savings.autoscaler import STEP, Job
from cost_pipeline.platforms.bigquery.savings.edits import sender
from cost_pipeline.platforms.bigquery.savings.reservations import (
    JOB,
    ONE_JOB,
    PLATFORM,
    Pool,
    Reservation,
    read_pools,
)
from cost_pipeline.settings.bigquery_prices import LIST_PRICES, ON_DEMAND
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.ledger_scope import sql_list, sql_rows
from cost_pipeline.store.queries.workload_rates import IN_PRODUCTION

_TIB = 2**40
_MOST_OF_ITS_COST = 0.6
"""A job's slot time varies from run to run, so a move must leave room to be wrong."""
_LEAST_DAYS_OF_A_HABIT = 14
"""A query that a person has run for less time may be one investigation."""


def idle_baselines(facts: Facts) -> Iterator[Offer | Missing]:
    """Baseline slots cost what autoscaled ones do, but are billed while nothing runs."""
    for pool in read_pools(facts):
        uncommitted = pool.baseline - pool.committed
        if uncommitted <= 0 or pool.price is None or not worthwhile(pool.idle_cost / pool.days):
            continue
        if any(each.baseline is None for each in pool.reservations):
            yield Missing("INFORMATION_SCHEMA.RESERVATIONS_TIMELINE", "Idle slot baselines")
            continue
        left = pool.baseline
        for reservation in sorted(pool.reservations, key=lambda each: -(each.baseline or 0)):
            if fewer := min(reservation.baseline or 0, left - pool.committed):
                yield _lower_baseline(facts, pool, reservation, left, fewer)
                left -= fewer


def _lower_baseline(
    facts: Facts, pool: Pool, reservation: Reservation, pool_slots: float, fewer: float
) -> Offer:
    baseline_cost = fewer * 24 * (pool.price or 0)
    idle = min(baseline_cost, pool.idle_cost / pool.days * fewer / (pool.baseline - pool.committed))
    scaling = pool.cost_of(pool.recent.scaled(pool_slots - fewer) - pool.recent.scaled(pool_slots))
    evidence = [f"{fewer:,.0f} slots of its baseline cost {facts.money(baseline_cost)}."]
    if scaling is None:
        daily = idle
        evidence.append(
            "The figure is all of their idle time. The jobs on record do not reproduce the bill, "
            "so what the autoscaler would add is not known."
        )
    else:
        daily = min(idle, baseline_cost - scaling / pool.days)
        evidence.append(
            f"Replayed without them, its jobs need {facts.money(scaling / pool.days)} more of "
            "autoscaled slots, rounding included."
        )
    if pool.committed:
        evidence.append(f"The {pool.committed:,.0f} committed slots are owed anyway, and stay.")
    project, region, name = reservation.parts
    baseline = round((reservation.baseline or 0) - fewer)
    scaled = reservation.busiest_hour if reservation.max_slots is None else reservation.max_slots
    most = STEP * math.ceil((scaled + fewer) / STEP)
    return Offer(
        subject=f"reservation:{reservation.id}",
        kind="idle_slot_spend" if scaling is None else None,
        daily=daily,
        # The idle rows all go, but the autoscaler's rounding is then charged to the jobs.
        falls={f"reservation:{reservation.id}": idle},
        certainty="estimated" if scaling is not None and pool.is_idle_known else "at_most",
        title=f"Lower the baseline of the reservation `{reservation.id}` to {baseline:,} slots",
        evidence=tuple(evidence),
        change=Change(
            action="Let the autoscaler supply those slots:",
            edit=f"ALTER RESERVATION `{project}.region-{region.lower()}.{name}`\n"
            f"SET OPTIONS (slot_capacity = {baseline}, autoscale_max_slots = {most});",
            terraform=f"slot_capacity = {baseline}  # google_bigquery_reservation\n"
            f"autoscale {{ max_slots = {most} }}",
        ),
        trade_off="Autoscaled slots are not guaranteed, and take a few seconds to arrive.",
        details={"baseline": str(reservation.baseline)},
    )


def baseline_is_lower(facts: Facts, offered: Offered) -> bool | None:
    for pool in read_pools(facts):
        for each in pool.reservations:
            if offered.subject == f"reservation:{each.id}" and each.baseline is not None:
                return each.baseline < float(offered.details["baseline"])
    return None


@dataclass(frozen=True)
class _Work:
    """A workload's jobs on one reservation, or on demand in one region."""

    workload: Workload
    resource: str
    account: str
    cost: float
    tib: float
    jobs: list[Job] = field(repr=False)

    @property
    def slot_seconds(self) -> float:
        return sum((end - start) * slots for start, end, slots in self.jobs)


def on_the_dearer_model(facts: Facts) -> Iterator[Offer]:
    """On demand a query pays for its bytes, and in a reservation for its slots."""
    pools = read_pools(facts)
    # No work is moved to a reservation whose baseline `idle_baselines` may advise lowering.
    homes = [pool for pool in pools if pool.baseline <= pool.committed and pool.price]
    by_reservation = {each.id: pool for pool in pools for each in pool.reservations}
    prices = _on_demand_prices(facts) if pools else {}
    movable = _movable_work(facts, [*by_reservation, *(pool.region for pool in homes)])
    for work in movable:
        pool = by_reservation.get(work.resource)
        if pool and (offer := _to_on_demand(facts, work, pool, prices.get(pool.region))):
            yield offer
    for work in sorted(movable, key=lambda each: -each.cost):
        near = (pool for pool in homes if pool.region == work.resource)
        if moves := [(offer, pool) for pool in near if (offer := _to_slots(facts, work, pool))]:
            offer, home = max(moves, key=lambda move: move[0].daily or 0)
            yield offer
            # Idle committed slots are free only to the first that takes them.
            if home.prepaid_slots:
                home.recent.add(work.jobs)


def _to_slots(facts: Facts, work: _Work, pool: Pool) -> Offer | None:
    named = [each for each in pool.reservations if each.is_named]
    if not named or not pool.price:
        return None
    least = work.slot_seconds / 3600 * pool.price
    if not pool.prepaid_slots and least > _MOST_OF_ITS_COST * work.cost:
        return None  # Even with no rounding it would be too dear, so spare the replay.
    added = pool.cost_of(pool.recent.scaled_more_with(work.jobs, pool.prepaid_slots))
    if added is None or added > _MOST_OF_ITS_COST * work.cost:
        return None
    home = max(named, key=lambda each: each.max_slots or 0)
    project, region, name = home.parts
    steps = [f"First give whoever runs it `bigquery.reservations.use` in {project}."]
    widest = STEP * math.ceil(max(slots for _, _, slots in work.jobs) / STEP)
    if home.max_slots is not None and home.max_slots + pool.baseline < widest:
        steps.append(f"To keep its speed, raise `autoscale_max_slots` there to {widest}.")
    days = work.workload.days
    return _move(
        facts,
        work,
        share=1 - added / work.cost,
        title=f"Run `{work.workload.name}` on the slots of `{home.id}`",
        evidence=f"Replayed there, it adds {facts.money(added / days)} of autoscaled slots, "
        f"rounding included. On demand it costs {facts.money(work.cost / days)}.",
        reservation=f"projects/{project}/locations/{region}/reservations/{name}",
        trade_off="It shares those slots, so it and their other jobs can run slower.",
        steps=steps,
    )


def _to_on_demand(facts: Facts, work: _Work, pool: Pool, per_tib: float | None) -> Offer | None:
    if per_tib is None or not work.tib or pool.since > work.workload.since:
        return None
    on_demand = work.tib * per_tib
    if on_demand > _MOST_OF_ITS_COST * work.cost:
        return None
    fall = pool.fall_without(work.jobs, pool.recent)
    if not fall or on_demand > _MOST_OF_ITS_COST * fall:
        return None
    days = work.workload.days
    return _move(
        facts,
        work,
        share=(fall - on_demand) / work.cost,
        title=f"Run `{work.workload.name}` on demand",
        evidence=f"Its bytes would cost {facts.money(on_demand / days)} on demand. Replayed "
        f"without it, `{work.resource}` needs {facts.money(fall / days)} less of autoscaled slots.",
        reservation="none",
        trade_off="Its cost then grows with its bytes. On demand, BigQuery gives a project about "
        "2,000 slots, and refuses a query that needs far more compute than its bytes pay for.",
        steps=[
            f"First allow it, with ALTER PROJECT `{work.account}` SET OPTIONS "
            f"(`region-{pool.region}.reservation_override_mode` = 'ALLOW_ANY_OVERRIDE')."
        ],
    )


def _move(
    facts: Facts,
    work: _Work,
    *,
    share: float,
    title: str,
    evidence: str,
    reservation: str,
    trade_off: str,
    steps: Sequence[str],
) -> Offer:
    workload = work.workload
    if workload.project:
        change = set_config(facts, workload, {"reservation": reservation})
    else:
        change = Change(
            action=f"Add this first line to {sender(facts, workload).name}:",
            edit=f"SET @@reservation = '{reservation}';",
        )
    slot_hours = work.slot_seconds / 3600
    return Offer(
        subject=workload.subject,
        project=workload.project,
        daily=share * min(workload.cost, work.cost / workload.days),
        title=title,
        evidence=(f"It needs {slot_hours / work.tib:,.0f} slot hours for each TiB.", evidence),
        change=replace(change, action=" ".join((*steps, change.action))),
        trade_off=trade_off,
        details={"from": work.resource},
    )


def has_moved(facts: Facts, offered: Offered) -> bool | None:
    """Its latest paid job ran under the other model."""
    latest = facts.query(
        f"""
        select resource from fct_statement_costs
        where {facts.during(PLATFORM)} and workload = {sql_string(offered.subject)} and quantity > 0
            and {IN_PRODUCTION}
            and day > date '{facts.days(PLATFORM)[-1]}' - 7
        order by started_at desc limit 1
        """
    )
    # A reservation's id has a colon, and a region has none.
    return any((":" in resource) != (":" in offered.details["from"]) for (resource,) in latest)


def _movable_work(facts: Facts, resources: Sequence[str]) -> list[_Work]:
    """The dbt models and queries that run on these resources, where every job's size is known."""
    workloads = {
        (each.subject, each.project): each
        for each in facts.workloads
        if each.platform == PLATFORM
        and each.subject.startswith("model." if each.project else "query:")
        and worthwhile(each.cost * (1 - _MOST_OF_ITS_COST))
        and (each.client != "people" or facts.age(each.subject) >= _LEAST_DAYS_OF_A_HABIT)
    }
    if not (workloads and resources):
        return []
    listed = sql_rows(
        ((each.subject, each.project or "", each.since) for each in workloads.values()),
        workload="varchar",
        in_project="varchar",
        since="date",
    )
    jobs = defaultdict(list)
    for subject, project, *job in facts.query(
        f"""
        select workload, project, resource, account, sum(cost::double), sum(bytes), {JOB}
        from fct_statement_costs join {listed} using (workload)
        where platform = '{PLATFORM}' and {facts.during(PLATFORM)} and day >= since
            and in_project = coalesce(project, '') and {IN_PRODUCTION}
            and quantity is distinct from 0
            and workload in (
                select workload from fct_costs
                where {facts.during(PLATFORM)} and list_contains({sql_list(resources)}, resource)
            )
        group by workload, project, resource, {ONE_JOB}
        order by started_at
        """
    ):
        jobs[workloads[subject, project]].append(job)
    found = []
    for workload, rows in jobs.items():
        resource, account, *_ = rows[-1]
        there = [row for row in rows if row[0] == resource]
        # One that has just moved has too few jobs there to be judged by.
        if resource not in resources or 2 * len(there) < len(rows):
            continue
        if not any(None in row for row in there):
            _, _, costs, sizes, *spans = zip(*there, strict=True)
            runs = list(zip(*spans, strict=True))
            if sum(costs) > 0 and sum(sizes) > 0:
                found.append(
                    _Work(workload, resource, account, sum(costs), sum(sizes) / _TIB, runs)
                )
    return found


def _on_demand_prices(facts: Facts) -> dict[str, float]:
    """Per TiB, by region: what queries there are charged, or else the list price."""
    ours = f"platform = '{PLATFORM}' and currency = {sql_string(facts.currency)}"
    [(per_usd,)] = facts.query(f"select arg_max(per_usd, day) from dim_days where {ours}")
    listed = {
        region: float(price) * per_usd
        for (region, item), price in LIST_PRICES.items()
        if item == ON_DEMAND and per_usd
    }
    # The first TiB of a month is free, which would skew the rate of a few.
    charged = facts.query(
        f"""
        select resource, sum(cost::double) / sum(quantity) from fct_costs
        where {ours} and {facts.during(PLATFORM)} and basis = 'metered' and cost is not null
        group by all having sum(quantity) > 20
        """
    )
    return listed | dict(charged)
