"""Dry runs on BigQuery, and the price of what they scan."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cost_pipeline.check.cost.estimator import Estimator, Rate
from cost_pipeline.errors import InputError
from cost_pipeline.money import format_money
from cost_pipeline.platforms.bigquery.estimator import BigQueryEstimator
from cost_pipeline.platforms.extras import needs_extra
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import LedgerSettings

if TYPE_CHECKING:
    from cost_pipeline.platforms.bigquery.client import BigQuery


def build_estimator(settings: Settings, adapter: str, enabled: bool = True) -> Estimator | None:
    """Dry runs, if the project is on BigQuery and the settings connect to it."""
    bigquery = settings.bigquery
    if not enabled or adapter != "bigquery" or bigquery is None or bigquery.exports:
        return None

    def connect() -> "BigQuery":
        with needs_extra("bigquery"):
            from cost_pipeline.platforms.bigquery import client
        # With no location, a query runs where its tables are.
        only_region = bigquery.regions[0] if len(bigquery.regions) == 1 else None
        return client.connect(bigquery, location=only_region)

    return estimator_for(settings, connect, next(iter(bigquery.regions), "US"))


def estimator_for(
    settings: Settings, connect: Callable[[], "BigQuery"], region: str, *, reserved: bool = False
) -> Estimator:
    from cost_pipeline.store.list_prices import on_demand_price

    if reserved or settings.check.cost.capacity_pricing:
        return BigQueryEstimator(connect, Rate(None, "no price: the slots are reserved"))
    price = on_demand_price(region, settings.ledger)
    if price is None:
        raise InputError(
            f"BigQuery's on-demand price in `{region}` is not in our list.",
            f"Set `ledger.bigquery_price_per_tib: {{{region}: PRICE}}`.",
        )
    is_list_price = price == on_demand_price(region, LedgerSettings())
    whose = "the list price" if is_list_price else "your price"
    return BigQueryEstimator(
        connect, Rate(price, f"{format_money(price)} a TiB, {whose} in {region}")
    )
