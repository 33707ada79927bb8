"""dbt-bigquery 1.12."""

from cost_pipeline.check.adapters.adapter import (
    MERGE,
    MICROBATCH,
    Adapter,
    ManagedKind,
    Refusal,
    Strategy,
)
from cost_pipeline.check.adapters.casts import Casts
from cost_pipeline.manifest.project import Config

# What BigQuery converts by itself when it writes a value. Its DATETIME is our TIMESTAMP.
_COERCIONS = {
    "BIGINT": ("DECIMAL", "BIGDECIMAL", "DOUBLE"),
    "DECIMAL": ("BIGDECIMAL", "DOUBLE"),
    "BIGDECIMAL": ("DOUBLE",),
    "DATE": ("TIMESTAMP",),
}
_PARTITIONS = ("partition_by", "partition_granularity")


def _coerces(source: str, target: str, _: Config) -> bool:
    return target in _COERCIONS.get(source, ())


BIGQUERY = Adapter(
    name="bigquery",
    default_strategy="merge",
    strategies={
        "merge": MERGE,
        "insert_overwrite": Strategy("INSERT OVERWRITE", "partitions"),
        "microbatch": MICROBATCH,
    },
    refused_strategies=("append", "delete+insert", "replace_where"),
    refusals=(
        Refusal(
            lambda c: c.incremental_strategy == "insert_overwrite" and not c.partition_by,
            "uses `insert_overwrite` with no `partition_by`",
            "Set `partition_by`.",
        ),
        Refusal(
            lambda c: c.incremental_strategy == "microbatch" and not c.partition_by,
            "uses `microbatch` with no `partition_by`",
            "Set `partition_by`.",
        ),
        Refusal(
            lambda c: (
                c.incremental_strategy == "microbatch"
                and c.partition_by
                and c.batch_size not in (None, c.partition_granularity)
            ),
            "has a `batch_size` other than its partitions' granularity",
            "Make them the same.",
        ),
    ),
    inserts=Casts(_coerces, is_strict=True),
    alter_type_operation="REWRITE TABLE TO CAST",
    adds_struct_fields=True,
    managed={"materialized_view": ManagedKind(replacing=(*_PARTITIONS, "cluster_by"))},
    view_replaces_table=False,
    seed_load="recreated",
    layout=(*_PARTITIONS, "cluster_by"),
    new_layout_drops_table=True,
    column_settings=("cluster_by", "partition_by"),
    contract_compares_case=True,
)
