"""dbt-snowflake 1.12."""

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
from cost_pipeline.sql import types


def _only_resizes(source: str, target: str, _: Config) -> bool:
    """`SET DATA TYPE` can change a number's precision, but not its scale."""
    are_numbers = types.family(source) == types.family(target) == "DECIMAL"
    return are_numbers and source.partition(",")[2] == target.partition(",")[2]


SNOWFLAKE = Adapter(
    name="snowflake",
    default_strategy="merge",
    strategies={
        "merge": MERGE,
        "append": APPEND,
        "delete+insert": DELETE_INSERT,
        "microbatch": MICROBATCH,
        "insert_overwrite": Strategy("INSERT OVERWRITE", "table"),
    },
    refused_strategies=("replace_where",),
    alters=Casts(_only_resizes, is_strict=True),
    managed={"dynamic_table": ManagedKind(altered=("cluster_by",))},
    layout=("cluster_by",),
    column_settings=("cluster_by",),
    quoted_names_keep_case=True,
)
