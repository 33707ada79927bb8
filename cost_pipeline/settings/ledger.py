"""The `ledger` section: prices, and how spend is named."""

from dataclasses import dataclass, field
from decimal import Decimal

from cost_pipeline.errors import InputError


@dataclass(frozen=True)
class ClientRule:
    name: str
    """The client that matching queries are listed under."""
    principal: str = "*"
    """A pattern for the user or service account; `*` stands for any text, and case is ignored."""
    application: str = "*"
    """A pattern for the application that the query declares."""


@dataclass(frozen=True)
class LedgerSettings:
    bigquery_price_per_tib: dict[str, Decimal] = field(default_factory=dict)
    """Your on-demand price in USD, by region. Days that have a bill use the bill's own rate."""
    bigquery_price_per_slot_hour: Decimal | None = None
    """Your price of a slot hour in USD, for days that have no bill."""
    bigquery_discount: Decimal = Decimal(0)
    """The fraction that you pay below BigQuery's list prices, such as 0.15."""
    databricks_prices: dict[str, Decimal] = field(default_factory=dict)
    """Your price per unit in USD, by SKU name."""
    databricks_discount: Decimal = Decimal(0)
    """The fraction that you pay below the list price of every other SKU."""
    databricks_machine_cost_per_dbu: Decimal | None = None
    """What your cloud charges in USD for the machines behind one DBU of classic or pro compute.
    It is added as an estimate, under the product `CLOUD_MACHINES`."""
    dbt_cloud_included_models: int = 15_000
    """The model builds that your dbt Cloud plan includes each month."""
    dbt_cloud_price_per_model: Decimal = Decimal("0.01")
    """The price in USD of each further build."""
    clients: tuple[ClientRule, ...] = ()
    """Names for the tools behind queries that are not dbt's; the first match wins."""
    keep_days: int | None = None
    """Delete history, merges and checks older than this at each update; unset keeps everything."""

    def __post_init__(self) -> None:
        for name in ("bigquery_discount", "databricks_discount"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(
                    f"`ledger.{name}` is not a fraction from 0 up to 1.", "Write 15% as 0.15."
                )
        prices = (
            *self.bigquery_price_per_tib.values(),
            *self.databricks_prices.values(),
            self.bigquery_price_per_slot_hour or 0,
            self.databricks_machine_cost_per_dbu or 0,
            self.dbt_cloud_price_per_model,
        )
        if any(price < 0 for price in prices):
            raise InputError("A price under `ledger` is negative.", "Give the price that you pay.")
        if self.keep_days is not None and self.keep_days < 1:
            raise InputError("`ledger.keep_days` is below 1.", "Remove it to keep all history.")

    def rates(self) -> list[tuple[str, str, str]]:
        """Each price as the ledger's dbt models look it up: its name, its item and the amount."""
        # Loaded only now, because a check needs no prices.
        from cost_pipeline.settings.bigquery_prices import LIST_PRICES, own_prices

        per_sku = {sku.upper(): price for sku, price in self.databricks_prices.items()}
        rates = (
            *(("bigquery_price", "/".join(key), price) for key, price in own_prices(self).items()),
            *(("bigquery_list_price", "/".join(key), price) for key, price in LIST_PRICES.items()),
            *(("databricks_price", sku, price) for sku, price in per_sku.items()),
            ("databricks_discount", "", self.databricks_discount),
            ("databricks_machine_cost_per_dbu", "", self.databricks_machine_cost_per_dbu),
            ("dbt_cloud_included_models", "", self.dbt_cloud_included_models),
            ("dbt_cloud_price_per_model", "", self.dbt_cloud_price_per_model),
        )
        return sorted((name, item, str(price)) for name, item, price in rates if price is not None)
