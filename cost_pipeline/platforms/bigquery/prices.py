"""BigQuery's on-demand price, for dry runs."""

from decimal import Decimal

from cost_pipeline.check.cost.estimator import Rate
from cost_pipeline.money import format_money
from cost_pipeline.settings import Settings
from cost_pipeline.settings.bigquery_prices import ON_DEMAND, own_prices
from cost_pipeline.settings.ledger import LedgerSettings


def on_demand_price(region: str, settings: LedgerSettings) -> Decimal | None:
    """USD per TiB at the negotiated rate; None for a region whose price we do not have."""
    return own_prices(settings).get((region.lower(), ON_DEMAND))


def dry_run_rate(settings: Settings, region: str, *, reserved: bool = False) -> Rate:
    if reserved or settings.check.cost.capacity_pricing:
        return Rate(None, "no price: the slots are reserved", is_reserved=True)
    price = on_demand_price(region, settings.ledger)
    if price is None:
        setting = f"ledger.bigquery_price_per_tib: {{{region}: PRICE}}"
        return Rate(None, f"no listed price in {region}; set `{setting}`")
    is_list_price = price == on_demand_price(region, LedgerSettings())
    whose = "the list price" if is_list_price else "your price"
    return Rate(price, f"{format_money(price)} a TiB, {whose} in {region}")
