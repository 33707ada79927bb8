"""How dbt writes a node's relation on the next run, given what is there today."""

from dataclasses import dataclass
from typing import Literal

from cost_pipeline.check.adapters.adapter import APPEND, Adapter, Fate, ManagedKind, Strategy
from cost_pipeline.check.adapters.casts import LENIENT, Casts
from cost_pipeline.check.edits.edited_nodes import changed_settings
from cost_pipeline.manifest.project import Config, Node

Mode = Literal["created", "rebuilt", "incremental", "snapshot", "frozen", "reloaded", "inlined"]
"""`frozen` is a materialized view or the like that keeps its deployed query. `reloaded` is a seed
whose table is emptied and filled again. `inlined` has no relation: an ephemeral model or a test."""

KNOWN_MATERIALIZATIONS = frozenset(
    {"view", "table", "incremental", "ephemeral", "snapshot", "seed", "test", "external", ""}
    | {"materialized_view", "dynamic_table", "streaming_table"}
)
SNAPSHOT_SETTINGS = ("snapshot_meta_column_names", "hard_deletes")
"""Those that decide which columns dbt adds to a snapshot."""
_TABLES = ("table", "incremental")


@dataclass(frozen=True)
class Plan:
    mode: Mode
    added: Fate = "applied"
    removed: Fate = "applied"
    retyped: Fate = "applied"
    casts: Casts = LENIENT
    """From the stored type to the new one if that is `applied`; the other way if `ignored`."""
    strategy: Strategy = APPEND
    """Only for the mode `incremental`."""

    @property
    def keeps_history(self) -> bool:
        return self.mode in ("incremental", "snapshot", "frozen")


def plan_for(old: Node | None, new: Node, adapter: Adapter) -> Plan:
    """`old` is the node that built the relation, or None if the relation does not exist yet."""
    kind = new.config.materialized
    if new.relation is None:
        return Plan("inlined")
    if old is None or old.relation is None:
        return Plan("created")
    was = old.config.materialized
    if new.is_incremental and was in _TABLES:
        return _incremental(new.config, adapter)
    if kind != was or (new.config.full_refresh and kind != "snapshot"):
        return Plan("rebuilt")
    if kind == "snapshot":
        return Plan("snapshot", "applied", "ignored", "ignored", adapter.snapshot_inserts)
    if kind == "seed" and adapter.seed_load != "recreated":
        removed: Fate = "fails" if adapter.seed_load == "by_position" else "ignored"
        return Plan("reloaded", "fails", removed, "ignored")
    if kind in adapter.managed and not _is_replaced(old.config, new.config, adapter.managed[kind]):
        return Plan("frozen", "ignored", "ignored", "ignored")
    return Plan("rebuilt")


def _is_replaced(old: Config, new: Config, kind: ManagedKind) -> bool:
    has_reason = not set(changed_settings(old, new)).isdisjoint(kind.replacing)
    return new.on_configuration_change == "apply" and (has_reason or kind.new_query == "replaces")


def _incremental(config: Config, adapter: Adapter) -> Plan:
    strategy = adapter.strategy(config)
    fates: tuple[Fate, Fate, Fate]
    match config.on_schema_change:
        case "fail":
            fates = "fails", "fails", "fails"
        case "sync_all_columns":
            fates = "applied", "applied" if adapter.can_drop_columns(config) else "fails", "applied"
        case "append_new_columns":
            fates = "applied", strategy.removed_when_appending, "ignored"
        case _:
            fates = strategy.added, strategy.removed, "ignored"
    added, removed, retyped = fates
    casts = adapter.alters if retyped == "applied" else adapter.inserts
    return Plan("incremental", added, removed, retyped, casts, strategy)
