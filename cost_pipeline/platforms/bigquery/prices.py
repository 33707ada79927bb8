"""BigQuery's on-demand price, from the dated list that the ledger uses too."""

import csv
from decimal import Decimal

from cost_pipeline.check.cost.estimator import Rate
from cost_pipeline.money import format_money
from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.layout import dbt_project_folder


def on_demand_price(region: str, settings: LedgerSettings) -> Decimal | None:
    """USD per TiB at the negotiated rate; None for a region whose price we do not have."""
    for name, price in settings.bigquery_price_per_tib.items():
        if name.lower() == region.lower():
            return price
    with (dbt_project_folder() / "models" / "bigquery" / "bigquery_list_prices.csv").open() as file:
        for row in csv.DictReader(file):
            if (row["region"], row["item"], row["valid_to"]) == (region.lower(), "ON_DEMAND", ""):
                return Decimal(row["price"]) * (1 - settings.bigquery_discount)
    return None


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
