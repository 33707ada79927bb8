"""The ledger in the columns of FOCUS 1.2, the FinOps Foundation's format for bills."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cost_pipeline.store.queries.exports import write_file
from cost_pipeline.store.queries.marts import Marts

# FOCUS allows no null cost, and `BilledCost` is what is invoiced.
_IS_BILLED = "cost is not null and not is_estimate"
_COSTS = f"""
    select
        costs.*, title, provider, time_zone, workloads.name, kind,
        (invoice_month || '-01')::date as invoice_start,
        quantity is not null and unit is not null as is_usage,
        -- A job on slots has no list price of its own, so there the day's is shared out by cost.
        if(count(list_cost) over pool = count(*) over pool, list_cost, coalesce(
            cost * (sum(list_cost) over pool / nullif(sum(cost) over pool, 0)), cost
        )::decimal(28, 9)) as listed,
        case lower(unit)
            when 'dbu' then 'DBUs' when 'tib' then 'TiB' when 'tebibyte' then 'TiB'
            when 'gibibyte' then 'GiB' when 'mebibyte' then 'MiB'
            when 'gibibyte month' then 'GiB-Months'
            when 'slot hour' then 'Slot-Hours' when 'hour' then 'Hours' else unit
        end as focus_unit
    from fct_costs as costs
    join dim_platforms using (platform)
    left join dim_workloads as workloads using (workload)
    where {_IS_BILLED}
    window pool as (partition by day, costs.platform, product, currency)
    qualify round(cost, 7) != 0 or round(listed, 7) != 0 or quantity != 0
"""
_COLUMNS = {
    "BilledCost": "cost",
    "BillingAccountId": "platform",
    "BillingAccountName": "title",
    "BillingCurrency": "currency",
    "BillingPeriodEnd": "timezone(time_zone, invoice_start + interval 1 month)",
    "BillingPeriodStart": "timezone(time_zone, invoice_start::timestamp)",
    "ChargeCategory": "case when is_usage then 'Usage' when sku ilike 'tax%' then 'Tax' "
    "else 'Adjustment' end",
    "ChargeClass": "case when invoice_start > day then 'Correction' end",
    "ChargeDescription": "coalesce(sku, product) || if(basis = 'idle', ', idle', '')",
    "ChargeFrequency": "if(is_usage, 'Usage-Based', 'One-Time')",
    "ChargePeriodEnd": "timezone(time_zone, day + interval 1 day)",
    "ChargePeriodStart": "timezone(time_zone, day::timestamp)",
    "ConsumedQuantity": "if(is_usage, quantity::decimal(28, 9), null)",
    "ConsumedUnit": "if(is_usage, focus_unit, null)",
    "ContractedCost": "cost",
    "EffectiveCost": "cost",
    "InvoiceIssuerName": "provider",
    "ListCost": "listed",
    "PricingQuantity": "if(is_usage, quantity::decimal(28, 9), null)",
    "PricingUnit": "if(is_usage, focus_unit, null)",
    "ProviderName": "provider",
    "PublisherName": "provider",
    "ResourceId": "workload",
    "ResourceName": "nullif(name, workload)",
    "ResourceType": "kind",
    "ServiceCategory": "'Analytics'",
    "ServiceName": "title",
    "ServiceSubcategory": "'Analytics Platforms'",
    "SkuId": "if(is_usage, coalesce(sku, product), null)",
    "SubAccountId": "account",
    "SubAccountName": "account",
    "Tags": "tags",
    "x_Basis": "basis",
    "x_DbtNode": "node",
    "x_DbtProject": "project",
    "x_DbtStage": "stage",
    "x_Product": "product",
    "x_Team": "team",
    "x_Workload": "workload",
    "x_WorkloadName": "name",
}


@dataclass(frozen=True)
class FocusFile:
    path: Path
    rows: int
    left_out: int
    """Rows of the ledger that are estimates, or whose cost is on no bill yet."""


def export_focus(marts: Marts, folder: Path, format: Literal["csv", "parquet"]) -> FocusFile:
    columns = ", ".join(f'{sql} as "{name}"' for name, sql in _COLUMNS.items())
    rows = f"select {columns} from ({_COSTS})"
    if format == "csv":
        described = marts.connection.execute(f"describe {rows}").fetchall()
        texts = ", ".join(_as_text(name, kind) for name, kind, *_ in described)
        rows = f"select {texts} from ({rows})"
    file = folder / f"focus.{format}"
    [others] = marts.rows(f"select count(*) as n from fct_costs where not ({_IS_BILLED})")
    return FocusFile(file, write_file(marts, rows, file), others["n"])


def _as_text(name: str, kind: str) -> str:
    if kind.startswith("TIMESTAMP"):
        return f"strftime(timezone('UTC', {name}), '%Y-%m-%dT%H:%M:%SZ') as {name}"
    if kind == "VARCHAR":  # A spreadsheet would run a name such as `=cmd` as a formula.
        return rf"regexp_replace({name}, '^\s*[=+@-]', '''\0') as {name}"
    return name
