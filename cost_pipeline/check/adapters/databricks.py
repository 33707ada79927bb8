"""dbt-databricks 1.12, on Delta tables."""

from dataclasses import replace

from cost_pipeline.check.adapters.adapter import (
    APPEND,
    DELETE_INSERT,
    MERGE,
    MICROBATCH,
    Adapter,
    ManagedKind,
    Strategy,
)
from cost_pipeline.check.adapters.casts import Casts
from cost_pipeline.manifest.project import Config

_OLD_RUNTIME = " on clusters below DBR 18"
_PARTITIONS = ("partition_by", "partition_granularity")


def _vary(strategy: Strategy, config: Config) -> Strategy:
    if strategy.replaces == "partitions" and not (config.partition_by or config.cluster_by):
        strategy = replace(strategy, replaces="table")
    if config.schema_evolution:
        strategy = replace(strategy, added="applied", removed=strategy.removed_when_appending)
    return strategy


DATABRICKS = Adapter(
    name="databricks",
    runs_on_shared_compute=True,
    default_strategy="merge",
    strategies={
        "merge": MERGE,
        "append": replace(APPEND, removed="ignored"),
        "insert_overwrite": Strategy("INSERT OVERWRITE", "partitions", removed="ignored"),
        "delete+insert": replace(DELETE_INSERT, removed_when_appending="fails"),
        "replace_where": Strategy("REPLACE WHERE", "range", "fails", by_position=_OLD_RUNTIME),
        "microbatch": replace(MICROBATCH, added="fails", by_position=_OLD_RUNTIME),
    },
    vary=_vary,
    alters=Casts(lambda *_: False, is_strict=True),
    can_drop_columns=lambda config: config.column_mapping,
    recased_column="ignored",
    managed={
        "materialized_view": ManagedKind(
            replacing=(*_PARTITIONS, "cluster_by"), new_query="replaces"
        ),
        "streaming_table": ManagedKind(altered=("cluster_by",), replacing=_PARTITIONS),
    },
    seed_load="recreated",
    layout=(*_PARTITIONS, "cluster_by"),
    applied_layout=lambda c: ("cluster_by",) if "liquid_clustered_by" in c.other else (),
    column_settings=("cluster_by", "partition_by", "zorder"),
    refused_characters=lambda config: "" if config.column_mapping else " \t\n,;{}()=",
)
