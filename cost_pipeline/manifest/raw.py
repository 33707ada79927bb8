"""The fields that we read from dbt's artifacts. Absent and null mean the same throughout."""

from typing import Any

from msgspec import Raw, Struct

Json = dict[str, Any]
_NO_CONFIG = Raw(b"null")


class _Lean(Struct, gc=False):
    pass


class Metadata(_Lean):
    dbt_schema_version: str | None = None
    dbt_version: str | None = None
    generated_at: str | None = None
    invocation_id: str | None = None
    project_name: str | None = None
    adapter_type: str | None = None


class DependsOn(_Lean):
    nodes: tuple[str, ...] | None = None
    macros: tuple[str | None, ...] | None = None
    """dbt writes null for a disabled test's macro that does not exist."""


class Checksum(_Lean):
    name: str | None = None
    checksum: str | None = None


class DeclaredColumn(_Lean):
    description: Raw = _NO_CONFIG
    data_type: str | None = None


class TestMetadata(_Lean):
    name: str | None = None


class InjectedCte(_Lean):
    id: str
    sql: str | None = None


class Rows(_Lean):
    input: str | None = None
    rows: Any = None
    format: str | None = None
    fixture: str | None = None


class Constraint(_Lean):
    columns: tuple[str, ...] | None = None


class Node(_Lean):
    resource_type: str | None = None
    name: str | None = None
    package_name: str | None = None
    original_file_path: str | None = None
    description: Raw = _NO_CONFIG
    fqn: tuple[str, ...] | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    # Left undecoded, because thousands of nodes share a few distinct configs.
    config: Raw = _NO_CONFIG
    unrendered_config: Raw = _NO_CONFIG
    unrendered_database: str | None = None
    unrendered_schema: str | None = None
    depends_on: DependsOn | None = None
    language: str | None = None
    raw_code: str | None = None
    raw_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    extra_ctes: tuple[InjectedCte, ...] | None = None
    checksum: Checksum | str | None = None
    columns: dict[str, DeclaredColumn] | None = None
    constraints: tuple[Constraint, ...] | None = None
    tags: tuple[str, ...] | None = None
    group: str | None = None
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    deprecation_date: str | None = None
    attached_node: str | None = None
    column_name: str | None = None
    test_metadata: TestMetadata | None = None
    time_spine: Json | None = None
    given: tuple[Rows, ...] | None = None
    expect: Rows | None = None

    @property
    def code(self) -> str:
        """Before dbt 1.3 the fields were `raw_sql` and `compiled_sql`."""
        return self.raw_code or self.raw_sql or ""

    @property
    def compiled(self) -> str | None:
        return self.compiled_code or self.compiled_sql


class Macro(_Lean):
    macro_sql: str | None = None
    original_file_path: str | None = None
    depends_on: DependsOn | None = None


class Manifest(_Lean):
    metadata: Metadata | None = None
    nodes: dict[str, Node] | None = None
    sources: dict[str, Node] | None = None
    unit_tests: dict[str, Node] | None = None
    functions: dict[str, Node] | None = None
    macros: dict[str, Macro] | None = None
    disabled: dict[str, tuple[Node, ...]] | None = None
    groups: dict[str, Json] | None = None
    exposures: dict[str, Json] | None = None
    metrics: dict[str, Json] | None = None
    semantic_models: dict[str, Json] | None = None
    saved_queries: dict[str, Json] | None = None


class CatalogColumn(_Lean):
    type: str | None = None
    index: int = 0


class Statistic(_Lean):
    value: Any = None


class CatalogTable(_Lean):
    columns: dict[str, CatalogColumn] | None = None
    stats: dict[str, Statistic] | None = None


class Catalog(_Lean):
    metadata: Metadata | None = None
    nodes: dict[str, CatalogTable] | None = None
    sources: dict[str, CatalogTable] | None = None


class Results(_Lean):
    metadata: Metadata | None = None
