"""The record that describes one dbt adapter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from cost_pipeline.check.adapters.casts import LENIENT, Casts
from cost_pipeline.manifest.project import Config

Fate = Literal["applied", "ignored", "fails"]
"""What a run does about a changed column: alter the table, leave the table as it is, or stop."""


@dataclass(frozen=True)
class Strategy:
    """One `incremental_strategy`. The defaults describe dbt's own macros, which list the stored
    table's columns in their INSERT: a new column is left out, and a missing one is an error."""

    operation: str
    """The statement that it sends, for the report."""
    replaces: Literal["nothing", "key", "partitions", "table", "range"] = "nothing"
    """Which stored rows make way for the new ones. A `range` is a batch or a predicate."""
    added: Fate = "ignored"
    removed: Fate = "fails"
    """These two hold under `on_schema_change: ignore`."""
    removed_when_appending: Fate = "ignored"
    """Under `on_schema_change: append_new_columns`."""
    by_position: str | None = None
    """Set if it inserts without naming the columns. Any text says when: " on old clusters"."""
    dedupes: bool = False
    """Two new rows with one key become one row. Most warehouses refuse or keep both."""


APPEND = Strategy("INSERT")
MERGE = Strategy("MERGE", "key")
DELETE_INSERT = Strategy("DELETE + INSERT", "key")
MICROBATCH = Strategy("REPLACE BATCHES", "range")


@dataclass(frozen=True)
class Refusal:
    """Settings that parse and compile, but that stop the run."""

    applies: Callable[[Config], object]
    problem: str
    """Follows the model's name in a sentence."""
    fix: str


@dataclass(frozen=True)
class ManagedKind:
    """A relation that the warehouse keeps up to date, such as a materialized view.

    On a normal run dbt only compares some of its settings with the deployed ones, and acts on a
    difference as `on_configuration_change` says.
    """

    altered: tuple[str, ...] = ()
    """Settings that are changed in place, so the relation keeps its old query."""
    replacing: tuple[str, ...] = ()
    """Settings that make dbt create the relation anew, from the new query."""
    new_query: Literal["ignored", "replaces", "applies_to_new_rows"] = "ignored"


@dataclass(frozen=True, kw_only=True)
class Adapter:
    name: str
    runs_on_shared_compute: bool = False
    """With no history to say otherwise, a build costs a share of a warehouse's uptime."""

    # Incremental models.
    default_strategy: str
    strategies: Mapping[str, Strategy]
    refused_strategies: tuple[str, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    vary: Callable[[Strategy, Config], Strategy] = lambda strategy, _: strategy
    """For settings that change what a strategy does."""

    # Changes of columns in an existing table.
    inserts: Casts = LENIENT
    """From a new value's type to that of the stored column."""
    alters: Casts = LENIENT
    """From a stored column's type to a new one, under `sync_all_columns`."""
    snapshot_inserts: Casts = LENIENT
    alter_type_operation: str = "ALTER COLUMN TYPE"
    can_drop_columns: Callable[[Config], bool] = lambda _: True
    adds_struct_fields: bool = False
    """dbt adds a struct's new fields wherever it would add a new column."""
    recased_column: Fate = "fails"
    """dbt compares names with case, so it tries to add `Total` beside `total`."""
    missing_key_matches_all: bool = False
    """`delete+insert` reads a lone key that the new rows lack from the stored table instead, so
    every stored row matches and is deleted."""

    # Kinds of relation.
    managed: Mapping[str, ManagedKind] = field(default_factory=dict)
    view_replaces_table: bool = True
    """If not, that takes a full refresh."""
    seed_load: Literal["recreated", "by_name", "by_position"] = "by_name"
    """How a seed's file gets into a table that exists already."""

    # Layout.
    layout: tuple[str, ...] = ()
    """The settings that are only applied when a table is created."""
    applied_layout: Callable[[Config], tuple[str, ...]] = lambda _: ()
    """Those of `layout` that an incremental run does apply under this config."""
    new_layout_drops_table: bool = False
    column_settings: tuple[str, ...] = ()
    """The settings of a table whose values name its columns."""

    # Names and contracts.
    refused_characters: Callable[[Config], str] = lambda _: ""
    """Those that a table's column names may not hold."""
    quoted_names_keep_case: bool = False
    contract_compares_case: bool = False
    contract_compares_digits: bool = False
    """A contract's DECIMAL(10,2) does not match a DECIMAL(12,2)."""
    groups_by_primary_key: bool = False
    """A query that groups by a table's primary key may select its other columns."""

    def strategy_name(self, config: Config) -> str:
        name = config.incremental_strategy
        return self.default_strategy if name is None or name == "default" else name

    def strategy(self, config: Config) -> Strategy:
        name = self.strategy_name(config)
        found = self.strategies.get(name) or Strategy(name.upper().replace("_", " "))
        if found.replaces == "key" and not config.unique_key:
            # With no key, a MERGE matches nothing and `delete+insert` sends no DELETE.
            operation = "INSERT" if name == "delete+insert" else found.operation
            found = replace(found, operation=operation, replaces="nothing")
        return self.vary(found, config)
