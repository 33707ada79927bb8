"""dbt-duckdb 1.12."""

from dataclasses import replace

from cost_pipeline.check.adapters.adapter import (
    APPEND,
    DELETE_INSERT,
    MERGE,
    MICROBATCH,
    Adapter,
    Strategy,
)
from cost_pipeline.check.adapters.casts import Casts, has_any_cast
from cost_pipeline.manifest.project import Config


def _vary(strategy: Strategy, config: Config) -> Strategy:
    # The MERGE goes by name, until dbt lists the stored columns in order to leave some out.
    return replace(strategy, removed="fails") if config.merge_exclude_columns else strategy


DUCKDB = Adapter(
    name="duckdb",
    default_strategy="delete+insert",
    strategies={
        "merge": replace(MERGE, removed="ignored", dedupes=True),
        "append": APPEND,
        "delete+insert": DELETE_INSERT,
        "microbatch": MICROBATCH,
    },
    refused_strategies=("insert_overwrite", "replace_where"),
    vary=_vary,
    inserts=Casts(has_any_cast),
    alters=Casts(has_any_cast),
    snapshot_inserts=Casts(has_any_cast),
    missing_key_matches_all=True,
    seed_load="by_position",
    contract_compares_case=True,
    contract_compares_digits=True,
)
