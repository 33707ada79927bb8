"""BigQuery's prices in USD, for dry runs and for days with no bill. A bill has its own rates.

Those of `us`, `eu` and `us-central1` follow cloud.google.com/bigquery/pricing. The others, and
slots and physical storage in `eu`, are from third parties' copies of that page.
"""

from decimal import Decimal

from cost_pipeline.settings.ledger import LedgerSettings

ON_DEMAND = "ON_DEMAND"
ANY_REGION = "*"

_PER_TIB = {
    "6.25": ("us", "eu", "us-central1", "us-east1", "us-east4", "us-west1"),
    "6.5625": ("asia-southeast4", "europe-north2"),
    "6.8125": ("northamerica-south1",),
    "7.1875": ("asia-east1",),
    "7.50": (
        *("africa-south1", "asia-northeast1", "asia-southeast3", "europe-west1", "europe-west4"),
        *("me-west1", "us-south1"),
    ),
    "7.59375": ("me-central1",),
    "7.8125": ("europe-west2",),
    "8.0625": ("europe-west12",),
    "8.125": ("australia-southeast1", "europe-west3"),
    "8.4375": ("asia-southeast1", "us-west2", "us-west3"),
    "8.75": ("europe-west6",),
    "8.9375": ("southamerica-west1",),
    "9.625": ("europe-west10",),
    "10.00": ("me-central2",),
    "11.25": ("southamerica-east1",),
}
_PER_SLOT_HOUR = {
    "STANDARD": {"us": "0.04", "eu": "0.044", "asia-south1": "0.046"},
    "ENTERPRISE": {"us": "0.06", "eu": "0.066", "asia-south1": "0.069"},
    "ENTERPRISE_PLUS": {"us": "0.10", "eu": "0.11"},
}
_PER_GIB_MONTH = {
    "ACTIVE_LOGICAL": {"us": "0.02", "eu": "0.02", "us-central1": "0.023"},
    "LONG_TERM_LOGICAL": {"us": "0.01", "eu": "0.01", "us-central1": "0.016"},
    "ACTIVE_PHYSICAL": {"us": "0.04", "eu": "0.044"},
    "LONG_TERM_PHYSICAL": {"us": "0.02", "eu": "0.022"},
}

LIST_PRICES = {
    **{(r, ON_DEMAND): Decimal(price) for price, regions in _PER_TIB.items() for r in regions},
    **{
        (region, item): Decimal(price)
        for item, prices in (_PER_SLOT_HOUR | _PER_GIB_MONTH).items()
        for region, price in prices.items()
    },
}
"""By region, in lower case, and item."""


def own_prices(settings: LedgerSettings) -> dict[tuple[str, str], Decimal]:
    """What this company pays: a price that it has set, or else the list less its discount."""
    prices = {key: price * (1 - settings.bigquery_discount) for key, price in LIST_PRICES.items()}
    for region, price in settings.bigquery_price_per_tib.items():
        prices[region.lower(), ON_DEMAND] = price
    if (per_slot_hour := settings.bigquery_price_per_slot_hour) is not None:
        prices = {key: price for key, price in prices.items() if key[1] not in _PER_SLOT_HOUR}
        prices |= {(ANY_REGION, edition): per_slot_hour for edition in _PER_SLOT_HOUR}
    return prices
