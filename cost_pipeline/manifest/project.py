"""A dbt project, reduced to what the check needs.

`Project` is also the stored form of a baseline. So a field is never renamed in the encoding, a new
one has a default, and what goes into a hash stays the same.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, field

RUNNABLE = frozenset({"model", "snapshot", "seed", "test", "unit_test"})
NO_CODE = ("", "--placeholder--")
"""The `raw_code` of a node whose text is not in the manifest. Fusion used to write the second."""


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """An immutable value that serializes compactly."""


class Relation(Struct, frozen=True, order=True, array_like=True, gc=False):
    database: str
    schema: str
    identifier: str

    def __str__(self) -> str:
        return ".".join(part for part in self.parts if part)

    @property
    def parts(self) -> tuple[str, str, str]:
        return self.database, self.schema, self.identifier

    def folded(self) -> "Relation":
        """The form in which two spellings of one relation compare equal."""
        return Relation(self.database.lower(), self.schema.lower(), self.identifier.lower())


class Column(Struct, frozen=True, array_like=True, gc=False):
    name: str
    data_type: str | None = None


class Config(Record, frozen=True):
    """The settings that decide what a build does. Column lists may hold expressions."""

    materialized: str = ""
    on_schema_change: str = "ignore"
    incremental_strategy: str | None = None
    full_refresh: bool | None = None
    unique_key: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    partition_granularity: str | None = None
    cluster_by: tuple[str, ...] = ()
    merge_update_columns: tuple[str, ...] = ()
    merge_exclude_columns: tuple[str, ...] = ()
    incremental_predicates: tuple[str, ...] = ()
    on_configuration_change: str = "apply"
    event_time: str | None = None
    batch_size: str | None = None
    lookback: int = 1
    begin: str | None = None
    snapshot_strategy: str | None = None
    updated_at: str | None = None
    check_cols: tuple[str, ...] = ()
    """`("all",)` stands for every column."""
    contract_enforced: bool = False
    column_mapping: bool = False
    """Delta column mapping is on."""
    schema_evolution: bool = False
    delimiter: str = ","
    column_types: dict[str, str] = {}
    named_columns: dict[str, tuple[str, ...]] = {}
    """For settings in `other` that name columns, such as `zorder`: those columns. For a snapshot's
    settings: the columns that they make dbt write."""
    other: dict[str, str] = {}
    """A hash of each remaining setting that affects a build. Hooks may hold secrets."""
    options: dict[str, str] | None = None
    """In lower case, the values of adapter settings that can hold no secret, such as
    `file_format` or `partition_by.copy_partitions`. None in a baseline that did not keep them."""

    def option(self, name: str) -> str | None:
        return self.options.get(name) if self.options else None


class CatalogEntry(Record, frozen=True):
    """A relation as the warehouse had it when the catalog was written."""

    columns: tuple[Column, ...]
    rows: int | None = None
    bytes: int | None = None
    partitioned_by: str | None = None


class SeedFile(Record, frozen=True):
    """What a seed's file holds, without its values."""

    columns: tuple[str, ...]
    digests: tuple[str, ...]
    """A hash of each column's values."""
    rows: int
    kinds: tuple[str, ...] = ()
    """For each column, the narrowest of `manifest.seeds.SQL_TYPES` that fits all its values."""
    content: str = ""
    """A hash of the rows, whatever their order."""


class Fixture(Record, frozen=True):
    """The columns that a unit test's rows name; None where they could not be read."""

    node: str | None
    """The input that the rows stand in for, or the model itself for the expected rows."""
    columns: tuple[str, ...] | None
    expected: bool = False
    sql: str | None = None
    file: str | None = None


class Node(Record, frozen=True):
    """A model, snapshot, seed, source, test, unit test, analysis, hook or function."""

    unique_id: str
    resource_type: str
    name: str
    package: str = ""
    path: str = ""
    """The node's file, from the root of its package."""
    fqn: tuple[str, ...] = ()
    relation: Relation | None = None
    relation_name: str | None = None
    """The relation as compiled SQL spells it."""
    config: Config = Config()
    parents: tuple[str, ...] = ()
    macros: tuple[str, ...] = ()
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str | None = None
    inlined: tuple[int, int] | None = None
    """Where `compiled_code` holds the CTEs that dbt injected for ephemeral parents."""
    alias: str | None = None
    """An ephemeral model's, which newer versions of dbt name its CTE after."""
    placement: str = ""
    """The database, schema and alias that the node's config asks for."""
    placement_source: str | None = None
    """`placement` as written, with its Jinja not rendered, so that it is the same on every
    target."""
    target_settings: dict[str, str] = field(default_factory=dict, name="ambient_settings")
    """For each setting in YAML that follows the target or the environment, a hash of its Jinja."""
    hook_vars: tuple[str, ...] = ()
    """The vars that its hooks read when they run."""
    sql_variables: tuple[str, ...] = ()
    """The SQL variables that its `sql_header` or a pre-hook declares, in lower case. Its query can
    name them as if they were columns."""
    checksum: str | None = None
    """A seed's content hash; None for a seed too large for dbt to hash."""
    declared_columns: tuple[Column, ...] = ()
    """What YAML says, which is the truth only under an enforced contract."""
    constrained: tuple[str, ...] = ()
    """The columns that the model's own constraints name."""
    long_descriptions: dict[str, int] = {}
    """By column, the length of each description that `persist_docs` writes and that may be too long
    for a warehouse. The relation's own description is under the empty name."""
    seed: SeedFile | None = None
    catalog: CatalogEntry | None = None
    tags: tuple[str, ...] = ()
    group: str | None = None
    owner: str | None = None
    version: str | None = None
    deprecation_date: str | None = None
    attached_node: str | None = None
    test_name: str | None = None
    """The generic test behind a data test, such as `unique`."""
    tested_column: str | None = None
    fixtures: tuple[Fixture, ...] = ()

    @property
    def label(self) -> str:
        """The name a person would type."""
        if self.resource_type == "source":
            return self.unique_id.split(".", 2)[-1]
        return f"{self.name}.v{self.version}" if self.version else self.name

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    @property
    def is_incremental(self) -> bool:
        """A normal run adds to the existing table."""
        return self.config.materialized == "incremental" and self.config.full_refresh is not True


class Macro(Record, frozen=True):
    """A macro, as far as it decides what a node compiles to."""

    digest: str
    macros: tuple[str, ...] = ()
    vars: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    """What its output depends on besides its arguments: keys of `manifest.jinja.TRAITS`."""
    template: str | None = None
    """Its text. No baseline keeps it, as macros have been known to hold keys."""
    on_full_refresh: str | None = None
    """A hash of the parts that a full refresh runs, if it calls `is_incremental()`."""
    target_branches: str | None = None
    """A hash of the parts that `target` decides, if it reads `target`."""


class Use(Struct, frozen=True, order=True, array_like=True, gc=False):
    """A SQL expression over one node's columns; an empty one stands for the whole node."""

    node: str
    expression: str = ""


class Consumer(Record, frozen=True):
    """Something people rely on: a metric, dimension, join, saved query, exposure and the like."""

    unique_id: str
    kind: str
    name: str
    path: str = ""
    owner: str | None = None
    url: str | None = None
    uses: tuple[Use, ...] = ()
    needs: tuple[str, ...] = ()
    """The consumers that this one is built on."""
    names: tuple[str, ...] = ()
    """The dimensions and entities that its filters name, whether or not they exist."""


class Project(Record, frozen=True):
    name: str
    adapter: str
    nodes: dict[str, Node]
    dbt_version: str = ""
    generated_at: str | None = None
    invocation_id: str | None = None
    catalog_generated_at: str | None = None
    macros: dict[str, Macro] = {}
    overrides: tuple[str, ...] | None = None
    """The project's macros that replace dbt's own. None in a baseline that did not keep them."""
    consumers: dict[str, Consumer] = {}
    vars: dict[str, str] | None = None
    """The vars of `dbt_project.yml`, or None when the project's files were not given.
    `manifest.variables` describes the values."""
    target_vars: tuple[str, ...] = ()
    """The vars whose value is Jinja that follows the target, the time or the environment."""
    switched_off: dict[str, Node] = {}
    """Disabled nodes whose `enabled` may be true on another target."""
    disabled: dict[str, str] | None = None
    """A hash of each disabled model's code. None in a baseline that did not keep them."""
    stale_files: tuple[str, ...] = ()
    """Files of the project that no longer match the manifest."""
    metadata: dict[str, Any] = {}
    """What a manifest does not record, such as `commit` and `target`."""

    def catalog_age(self, head: "Project") -> timedelta:
        """How old its catalog was when `head` was compiled; very old if either has no date."""
        try:
            made, compiled = (
                datetime.fromisoformat(text or "")
                for text in (self.catalog_generated_at, head.generated_at)
            )
        except ValueError:
            return timedelta.max
        return compiled.replace(tzinfo=compiled.tzinfo or UTC) - made.replace(
            tzinfo=made.tzinfo or UTC
        )

    @property
    def has_current_catalog(self) -> bool:
        """It was made after the compile, so it shows the sources as they are."""
        return self.catalog_age(self) < timedelta()
