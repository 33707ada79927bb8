"""BigQuery's on-demand price, from the dated list that the ledger uses too."""

import csv
from decimal import Decimal

from cost_pipeline.settings.ledger import LedgerSettings
from cost_pipeline.store.layout import dbt_project_folder


def on_demand_price(region: str, settings: LedgerSettings) -> Decimal | None:
    """USD per TiB at the negotiated rate; None for a region whose price we do not have."""
    for name, price in settings.bigquery_price_per_tib.items():
        if name.lower() == region.lower():
            return price
    with (dbt_project_folder() / "seeds" / "bigquery_list_prices.csv").open() as file:
        for row in csv.DictReader(file):
            if (row["region"], row["item"], row["valid_to"]) == (region.lower(), "ON_DEMAND", ""):
                return Decimal(row["price"]) * (1 - settings.bigquery_discount)
    return None
