"""What Dagster shows of the ledger: figures from the marts, and the rows that failed a test."""

from typing import Any

import dagster as dg

from cost_pipeline.money import format_money
from cost_pipeline.store.ledger.data_tests import DataTest
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.words import count

_PREVIEW_ROWS = 10


def check_result(spec: dg.AssetCheckSpec, test: DataTest) -> dg.AssetCheckResult:
    rows = [{name: str(value) for name, value in row.items()} for row in test.first_rows]
    metadata: dict[str, Any] = {"failing rows": test.failures}
    description = None
    if rows:
        metadata["first rows"] = dg.MetadataValue.table(list(map(dg.TableRecord, rows)))
        first = ", ".join(f"{name} {value}" for name, value in test.first_rows[0].items() if value)
        description = (
            f"{spec.description} {count(test.failures, 'row')} failed; the first: {first}."
        )
    return dg.AssetCheckResult(
        passed=not rows,
        asset_key=spec.asset_key,
        check_name=spec.name,
        severity=dg.AssetCheckSeverity.WARN if test.is_warning else dg.AssetCheckSeverity.ERROR,
        description=description,
        metadata=metadata,
    )


def figures(model: str, marts: Marts) -> dict[str, Any]:
    """Nothing for a model that is not published."""
    if model not in marts.names:
        return {}
    [rows] = marts.rows(f'select count(*) as n from "{model}"')
    shown: dict[str, Any] = {"dagster/row_count": rows["n"]}
    if model == "fct_costs":
        for row in marts.rows("select distinct currency from fct_costs order by 1"):
            shown |= _spend(marts, row["currency"])
    return shown


def _spend(marts: Marts, currency: str) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for key in ("workload", "team", "basis"):
        costs = read_costs(marts, key, currency=currency)
        records = [
            dg.TableRecord(
                {key: row.name or row.key or "(none)", "cost": format_money(row.cost, currency)}
            )
            for row in costs.rows[:_PREVIEW_ROWS]
        ]
        figures[f"total, {currency}"] = format_money(costs.total, currency)
        figures[f"by {key}, {currency}"] = dg.MetadataValue.table(records)
    if costs.notices:
        figures["notices"] = " ".join(notice.message for notice in costs.notices)
    return figures
