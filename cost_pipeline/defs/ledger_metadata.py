"""Figures from the published marts, added to what dbt reports about each model and test."""

from typing import Any

import dagster as dg

from cost_pipeline.money import format_money
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import Marts

_UNPRICED_CHECK = "usage_has_a_price"
_PREVIEW_ROWS = 10


def with_figures(event: Any, marts: Marts) -> Any:
    if isinstance(event, dg.AssetCheckResult) and event.check_name == _UNPRICED_CHECK:
        return event if event.passed else _naming_skus(event, marts)
    if isinstance(event, dg.Output):
        model = str(event.metadata["unique_id"].value).rpartition(".")[2]
        return event.with_metadata({**event.metadata, **_figures(model, marts)})
    return event


def _naming_skus(check: dg.AssetCheckResult, marts: Marts) -> dg.AssetCheckResult:
    rows = marts.rows("select distinct sku from fct_unpriced_usage order by sku")
    skus = [row["sku"] for row in rows]
    return check.with_metadata({"skus": skus})._replace(
        description=f"No price is known for {', '.join(skus)}, so totals are incomplete."
    )


def _figures(model: str, marts: Marts) -> dict[str, Any]:
    if model not in marts.names:
        return {}
    [count] = marts.rows(f'select count(*) as n from "{model}"')
    figures: dict[str, Any] = {"dagster/row_count": count["n"]}
    if model == "fct_costs":
        for row in marts.rows("select distinct currency from fct_costs order by 1"):
            figures |= _spend(marts, row["currency"])
    return figures


def _spend(marts: Marts, currency: str) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for key in ("basis", "node"):
        costs = read_costs(marts, key, currency=currency)
        records = [
            dg.TableRecord({key: row.key or "(none)", "cost": format_money(row.cost, currency)})
            for row in costs.rows[:_PREVIEW_ROWS]
        ]
        figures[f"total, {currency}"] = format_money(costs.total, currency)
        figures[f"by {key}, {currency}"] = dg.MetadataValue.table(records)
    if costs.notices:
        figures["notices"] = " ".join(notice.message for notice in costs.notices)
    return figures
