"""Datasets whose storage would cost less under the other billing model."""

from collections.abc import Iterator

from cost_pipeline.check.cost.usage import DAYS_A_MONTH
from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.offer import Change, Missing, Offer, Offered
from cost_pipeline.insights.savings.ranking import worthwhile
from cost_pipeline.platforms.bigquery.savings.reservations import PLATFORM
from cost_pipeline.store.database import sql_string

_MOST_OF_ITS_COST = 0.8
"""Time travel swells and shrinks with writes, and a switch cannot be undone for two weeks."""
_OLDEST_SNAPSHOT_DAYS = 45
_GIB = 2**30
_TRADE_OFFS = {
    "physical": "Changed and deleted data is then billed for up to two weeks, so rewriting its "
    "tables more often would cost more.",
    "logical": "Its bytes are then billed uncompressed.",
}


def on_the_dearer_storage(facts: Facts) -> Iterator[Offer | Missing]:
    """Physical billing charges twice the price for compressed bytes, time travel included."""
    days = facts.days(PLATFORM)
    if not days:
        return
    billed = dict(
        facts.query(
            f"""
            select workload, sum(cost::double) / count(distinct day) from fct_costs
            where platform = '{PLATFORM}' and product = 'storage'
                and currency = {sql_string(facts.currency)}
                and day between date '{days[-1]}' - 6 and date '{days[-1]}'
            group by all
            """
        )
    )
    datasets = facts.query(
        f"""
        select account, dataset, billing_model, logical_bytes, physical_bytes,
            logical_cost::double, physical_cost::double
        from dim_bigquery_datasets
        where measured_on >= date '{days[-1]}' - {_OLDEST_SNAPSHOT_DAYS}
            and currency = {sql_string(facts.currency)}
            and billing_model is not null and logical_cost + physical_cost > 0
        order by all
        """
    )
    if not datasets and worthwhile(sum(billed.values()) * (1 - _MOST_OF_ITS_COST)):
        what = "Datasets on the dearer storage billing"
        yield Missing("INFORMATION_SCHEMA.TABLE_STORAGE", what, "with its physical bytes")
    for project, dataset, model, logical_bytes, physical_bytes, logical, physical in datasets:
        other, now, then = (
            ("physical", logical, physical)
            if model == "logical"
            else ("logical", physical, logical)
        )
        if then > _MOST_OF_ITS_COST * now:
            continue
        name = f"{project}.{dataset}"
        # The standard billing export names no dataset.
        payer = f"dataset:{name}" if f"dataset:{name}" in billed else f"storage:{project}"
        cost = min(now / DAYS_A_MONTH, billed.get(payer, now))
        daily = cost * (1 - then / now)
        yield Offer(
            subject=f"dataset:{name}",
            daily=daily,
            falls={payer: daily},
            title=f"Bill the dataset `{name}` for its {other} bytes",
            evidence=(
                f"It holds {(logical_bytes or 0) / _GIB:,.0f} GiB, which take "
                f"{physical_bytes / _GIB:,.0f} GiB compressed, with time travel and fail-safe.",
                f"Its {model} bytes cost {facts.money(cost)}, and its {other} bytes would cost "
                f"{facts.money(cost - daily)}.",
            ),
            change=Change(
                action="Run:",
                edit=f"ALTER SCHEMA `{name}` "
                f"SET OPTIONS (storage_billing_model = '{other.upper()}');",
                terraform=f'storage_billing_model = "{other.upper()}"  # google_bigquery_dataset',
            ),
            trade_off=f"{_TRADE_OFFS[other]} The switch takes a day, and cannot be undone for "
            "14 days.",
            details={"model": other},
        )


def has_switched(facts: Facts, offered: Offered) -> bool | None:
    models = facts.query(
        f"""select billing_model from dim_bigquery_datasets
        where 'dataset:' || account || '.' || dataset = {sql_string(offered.subject)}"""
    )
    return (offered.details["model"],) in models
