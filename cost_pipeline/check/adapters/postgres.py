"""dbt-postgres 1.11, and dbt-redshift 1.11, which is built on it."""

from dataclasses import replace

from cost_pipeline.check.adapters.adapter import (
    APPEND,
    DELETE_INSERT,
    MERGE,
    MICROBATCH,
    Adapter,
    ManagedKind,
)
from cost_pipeline.check.adapters.casts import Casts, has_any_cast

REDSHIFT = Adapter(
    name="redshift",
    default_strategy="delete+insert",
    strategies={
        "merge": MERGE,
        "append": APPEND,
        "delete+insert": DELETE_INSERT,
        "microbatch": MICROBATCH,
    },
    refused_strategies=("insert_overwrite", "replace_where"),
    managed={"materialized_view": ManagedKind()},
    column_settings=("sort", "dist"),
)
POSTGRES = replace(
    REDSHIFT,
    name="postgres",
    inserts=Casts(has_any_cast),
    alters=Casts(has_any_cast),
    snapshot_inserts=Casts(has_any_cast),
    column_settings=("indexes",),
    quoted_names_keep_case=True,
    groups_by_primary_key=True,
)
