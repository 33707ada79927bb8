"""How the SQL dialects differ in resolving names. Imports no parser, so it is free to load."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    name: str
    unquoted_case: Literal["upper", "lower", "kept"] = "kept"
    lateral_aliases: bool = True
    """A select list or WHERE may use an alias from the same select list."""
    checks_unused_ctes: bool = True
    pads_unions_by_name: bool = True
    """`UNION BY NAME` fills a missing column with NULL rather than failing."""
    values_columns: tuple[str, int] = ("column", 1)
    """The prefix and the first number of the names that `VALUES` gives its columns."""

    def quoted(self, name: str) -> str:
        mark = "`" if self.name in ("bigquery", "databricks") else '"'
        return f"{mark}{name.replace(mark, mark * 2)}{mark}"


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("bigquery", lateral_aliases=False, pads_unions_by_name=False),
        Dialect("databricks", values_columns=("col", 1)),
        Dialect("snowflake", "upper", checks_unused_ctes=False),
        Dialect("duckdb", checks_unused_ctes=False, values_columns=("col", 0)),
        Dialect("postgres", "lower", lateral_aliases=False),
        Dialect("redshift", "lower"),
    )
}
_ADAPTER_DIALECTS = {"spark": "databricks", "motherduck": "duckdb", "alloydb": "postgres"}


def dialect_for(adapter: str) -> str:
    """The dialect that a dbt adapter speaks. It is supported only if it is in `DIALECTS`."""
    return _ADAPTER_DIALECTS.get(adapter.lower(), adapter.lower())
