"""Serving endpoints that are paid for while nobody calls them."""

from collections.abc import Iterator
from datetime import timedelta
from statistics import median

from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.offer import Change, Missing, Offer, Offered
from cost_pipeline.insights.savings.wording import times_a_day
from cost_pipeline.platforms.databricks.savings import commands
from cost_pipeline.platforms.databricks.savings.spans import HOUR, hours_within, joined
from cost_pipeline.store.database import sql_string
from cost_pipeline.words import count

_SLEEPS_AFTER = timedelta(minutes=30)
_COST_TO_START = 0.07
"""One DBU at the list price."""
_LEAST_DAYS = 7
_LEAST_SHARE = 0.1
"""A smaller saving is not worth a cold start."""


def idle_endpoints(facts: Facts) -> Iterator[Offer | Missing]:
    """Replays each always-on endpoint's requests as if it scaled to zero."""
    known = facts.query(
        "select workload, account, min_concurrency from dim_databricks_compute "
        "where workload like 'endpoint:%' and not is_deleted"
    )
    if not known and any(each.subject.startswith("endpoint:") for each in facts.workloads):
        yield Missing("system.serving.served_entities", "Idle endpoints")
    # Outside the days that were loaded, no request does not mean no caller.
    [(first_day, last_day)] = facts.query("""
        select min(day), max(day) from (
            select day from fct_databricks_requests union all
            select unnest([covered_from::date, covered_until::date - 1]) from source_status
            where source_table = 'databricks_requests'
        )
    """)
    for subject, account, min_concurrency in known:
        if not (min_concurrency and (endpoint := facts.workload(subject))):
            continue
        its = f"workload = {sql_string(subject)} and account = {sql_string(account)}"
        [(last_request,)] = facts.query(f"select max(day) from fct_databricks_requests where {its}")
        if last_request is None:  # Its usage tracking may be off.
            yield Missing("system.serving.endpoint_usage", "Idle endpoints with no usage tracking")
            continue
        first = max(first_day, endpoint.since)
        billed = facts.query(f"""
            select started_at, cost::double from fct_databricks_hours
            where {facts.during("databricks")} and {its} and cost > 0
                and day between date '{first}' and date '{last_day}'
        """)
        days = len({start.date() for start, _ in billed})
        if days < _LEAST_DAYS:
            continue
        calls = facts.query(
            "select first_request_at, last_request_at from fct_databricks_requests "
            f"where {its} and day between date '{first}' - 1 and date '{max(billed)[0].date()}'"
        )
        awake = joined(calls, _SLEEPS_AFTER)
        # An idle hour costs no more than a usual one: extra replicas run only under load.
        idle_hour = median(cost for _, cost in billed)
        asleep = sum(
            min(cost, idle_hour) * (1 - hours_within(awake, start, start + HOUR))
            for start, cost in billed
        )
        total = sum(cost for _, cost in billed)
        if (saved := asleep - _COST_TO_START * len(awake)) < _LEAST_SHARE * total:
            continue
        use = f"It would have to start {times_a_day(len(awake) / days)}."
        yield Offer(
            subject=subject,
            variant=account,
            daily=saved / days,
            title=f"Let the endpoint `{endpoint.name}` scale to zero",
            evidence=(
                f"It is always up, and costs {facts.money(total / days)}.",
                f"Over {count(days, 'day')}, {asleep / total:.0%} of that came more than 30 "
                "minutes after a request.",
                use if awake else f"Its last request was on {last_request}: it may not be needed.",
            ),
            change=Change(
                action=f"In the workspace {account}, run:",
                edit=commands.scale_to_zero(subject.partition(":")[2]),
                terraform="served_entities { scale_to_zero_enabled = true }"
                "  # databricks_model_serving",
            ),
            trade_off="The first request after a pause waits for a start, which on a GPU takes "
            "minutes and can find no capacity. Do not do this where callers cannot wait.",
            details={"account": account},
        )


def scales_to_zero(facts: Facts, offered: Offered) -> bool | None:
    """It may then cost nothing at all, which the bill alone would take for a deleted endpoint."""
    least = facts.query(
        f"""select min_concurrency from dim_databricks_compute
        where workload = {sql_string(offered.subject)} and not is_deleted
            and account = {sql_string(offered.details.get("account", ""))}"""
    )
    return (0,) in least or None
