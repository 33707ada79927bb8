"""What dbt does to an existing relation, by materialization, `on_schema_change` and adapter."""

from typing import Literal, NamedTuple

from cost_pipeline.manifest.project import Config, Node

Mode = Literal["created", "rebuilt", "incremental", "snapshot", "frozen", "reloaded", "inlined"]
Fate = Literal["applied", "ignored", "coerced", "resized", "fails"]
"""`coerced` is `ignored` where the warehouse converts the new type to the old, else `fails`.
`resized` is `applied` where only a number's precision changes, else `fails`."""

KNOWN_MATERIALIZATIONS = frozenset(
    {"view", "table", "incremental", "ephemeral", "snapshot", "seed", "test", "external", ""}
    | {"materialized_view", "dynamic_table", "streaming_table"}
)
SNAPSHOT_SETTINGS = ("snapshot_meta_column_names", "hard_deletes")
"""Those that decide which columns dbt adds to a snapshot."""
INSERTED_WHOLE = ("replace_where", "microbatch")
"""The Databricks strategies that insert the query's result without listing its columns."""
_FEW_CASTS = ("duckdb", "postgres")
_TABLES = ("table", "incremental")
_DEFAULT_STRATEGIES = {"duckdb": "delete+insert", "postgres": "delete+insert"}


class Plan(NamedTuple):
    """How the relation is written, and what becomes of each kind of column change."""

    mode: Mode
    added: Fate = "applied"
    removed: Fate = "applied"
    retyped: Fate = "applied"
    has_few_casts: bool = False
    """No cast leads from a number to a date or back, or between structs that share no field."""

    @property
    def applies_types(self) -> bool:
        """Unless the change is refused."""
        return self.retyped in ("applied", "resized")

    @property
    def keeps_history(self) -> bool:
        return self.mode in ("incremental", "snapshot", "frozen")


def strategy(config: Config, dialect: str) -> str:
    if config.incremental_strategy not in (None, "default"):
        return str(config.incremental_strategy)
    return _DEFAULT_STRATEGIES.get("postgres" if dialect == "redshift" else dialect, "merge")


def matches_on_key(config: Config, dialect: str) -> bool:
    return bool(config.unique_key) and strategy(config, dialect) in ("merge", "delete+insert")


def plan_for(old: Node | None, new: Node, dialect: str) -> Plan:
    """`old` is the node that built the relation, or None if the relation does not exist yet."""
    kind = new.config.materialized
    if new.relation is None:
        return Plan("inlined")
    if old is None or old.relation is None:
        return Plan("created")
    was = old.config.materialized
    if new.is_incremental and was in _TABLES:
        return _incremental(new.config, dialect)._replace(has_few_casts=dialect in _FEW_CASTS)
    if kind != was or (new.config.full_refresh and kind != "snapshot"):
        return Plan("rebuilt")
    if kind == "snapshot":
        return Plan("snapshot", "applied", "ignored", "ignored", dialect in _FEW_CASTS)
    if kind == "seed" and dialect not in ("bigquery", "databricks"):
        # DuckDB copies the file by position; the others insert by name.
        return Plan("reloaded", "fails", "fails" if dialect == "duckdb" else "ignored", "ignored")
    if _keeps_its_query(old.config, new.config, dialect):
        return Plan("frozen", "ignored", "ignored", "ignored")
    return Plan("rebuilt")


def _keeps_its_query(old: Config, new: Config, dialect: str) -> bool:
    same_partitions = (old.partition_by, old.partition_granularity) == (
        new.partition_by,
        new.partition_granularity,
    )
    is_applied = new.on_configuration_change == "apply"
    if new.materialized == "streaming_table":
        return same_partitions or not is_applied
    if new.materialized == "materialized_view" and dialect == "bigquery":
        return (same_partitions and old.cluster_by == new.cluster_by) or not is_applied
    if new.materialized == "materialized_view":
        return dialect in ("postgres", "redshift") or (dialect == "databricks" and not is_applied)
    return new.materialized == "dynamic_table"


def _incremental(config: Config, dialect: str) -> Plan:
    mode, how = config.on_schema_change, strategy(config, dialect)
    is_databricks = dialect == "databricks"
    old_type_stays: Fate = "coerced" if dialect == "bigquery" else "ignored"
    if mode == "fail":
        return Plan("incremental", "fails", "fails", "fails")
    if mode == "sync_all_columns":
        can_drop = not is_databricks or config.column_mapping
        return Plan(
            "incremental",
            removed="applied" if can_drop else "fails",
            retyped="resized"
            if dialect == "snowflake"
            else "fails"
            if is_databricks
            else "applied",
        )
    if mode == "append_new_columns" or (is_databricks and config.schema_evolution):
        lists_all_columns = is_databricks and how == "delete+insert"
        left: Fate = "fails" if lists_all_columns else "ignored"
        return Plan("incremental", "applied", left, old_type_stays)
    tolerant = {"duckdb": ("merge",), "databricks": ("append", "insert_overwrite")}
    # To leave some columns out of the update, dbt lists all the others.
    is_listed = how == "merge" and config.merge_exclude_columns
    removed: Fate = "ignored" if how in tolerant.get(dialect, ()) and not is_listed else "fails"
    added: Fate = "fails" if is_databricks and how in INSERTED_WHOLE else "ignored"
    return Plan("incremental", added, removed, old_type_stays)
