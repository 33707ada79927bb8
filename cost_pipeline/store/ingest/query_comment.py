"""SQL that finds dbt's comment in a query's text, and keeps only the fields that we use.

A pull runs it in the warehouse, so that the text never leaves; an import runs it in DuckDB.

    /* {"app": "dbt", "node_id": "model.shop.orders", "args": "--vars ..."} */ select ...
    gives {"app": "dbt", "node_id": "model.shop.orders"}

The comment counts only among those that open or end a query. A mention elsewhere means nothing.
"""

import json
from dataclasses import dataclass

# Written so that no group repeats once per character, which overflows the stack of Java's engine.
_INSIDE = r"[^*]*(?:\*+[^*/][^*]*)*"
_COMMENT = rf"/\*{_INSIDE}\*+/|--[^\n]*(?:\n|$)"
OPENING_COMMENTS = rf"^\s*(?:(?:{_COMMENT})\s*)*"
CLOSING_COMMENTS = rf"[\s;]*(?:(?:{_COMMENT})[\s;]*)*$"

_DBT = rf'/\*({_INSIDE}"app"\s*:\s*"dbt"{_INSIDE})\*+/'
_FIELD = r'("app"\s*:\s*"dbt"|"(?:node_id|target_name|invocation_id)"\s*:\s*"[^"\\]*")'
_KEPT = json.dumps(dict.fromkeys(("app", "target_name", "node_id", "invocation_id"), "VARCHAR"))
# Dagster+ Insights replaces dbt's JSON with `..._opaque_id[[[NODE:INVOCATION]]]`.
_DAGSTER = r"_dagster_dbt_v1_opaque_id\[\[\[{}:{}\]\]\]\s*\*/"


@dataclass(frozen=True)
class RegexDialect:
    """How an engine spells the first group of a match, and of every match joined by commas."""

    first: str
    joined: str


GOOGLE_SQL = RegexDialect(
    "REGEXP_EXTRACT({}, r'{}')", "ARRAY_TO_STRING(REGEXP_EXTRACT_ALL({}, r'{}'), ', ')"
)
SPARK_SQL = RegexDialect(
    "REGEXP_EXTRACT({}, r'{}')", "ARRAY_JOIN(REGEXP_EXTRACT_ALL({}, r'{}'), ', ')"
)
_DUCKDB = RegexDialect(
    "regexp_extract({}, '{}', 1)", "array_to_string(regexp_extract_all({}, '{}', 1), ', ')"
)


def extract(query: str, dialect: RegexDialect) -> str:
    def found(pattern: str) -> str:
        return f"NULLIF({dialect.first.format(query, pattern)}, '')"

    opening, closing = found(OPENING_COMMENTS + _DBT), found(_DBT + CLOSING_COMMENTS)
    fields = dialect.joined.format(f"COALESCE(\n      {opening},\n      {closing})", _FIELD)
    node = found(_DAGSTER.format(r"([\w.-]+)", r"[\w-]+") + CLOSING_COMMENTS)
    invocation = found(_DAGSTER.format(r"[\w.-]+", r"([\w-]+)") + CLOSING_COMMENTS)
    return (
        f"COALESCE(\n    NULLIF('{{' || {fields} || '}}', '{{}}'),\n"
        f"""    '{{"app": "dbt", "node_id": "' || {node}\n"""
        f"""      || '", "invocation_id": "' || {invocation} || '"}}'\n  )"""
    )


def from_text(query: str) -> str:
    """DuckDB's SQL. Patterns are slow on millions of rows, so the usual cases go around them."""
    opening = f"""if(starts_with({query}, '/* {{"app": "dbt"'),
        substring({query}, 4, strpos({query}, '*/') - 4), null)"""
    last = f"""split_part({query}, '/* {{"app": "dbt"', -1)"""
    # If more than the comment follows its start, this is not JSON, and the patterns decide.
    closing = f"""if(ends_with({query}, '}} */') or ends_with({query}, '}} */;'),
        '{{"app": "dbt"' || rtrim({last}, '*/;'), null)"""
    usual = kept_fields(f"coalesce({opening}, {closing})")
    unusual = f"""if(contains({query}, '"dbt"') or contains({query}, '_opaque_id['),
        {kept_fields(extract(query, _DUCKDB))}, null)"""
    return f"coalesce({usual}, {unusual})"


def kept_fields(comment: str) -> str:
    """DuckDB's SQL for a comment's JSON in one spelling, with no other fields."""
    return f"to_json(try(from_json({comment}, '{_KEPT}')))::varchar"
