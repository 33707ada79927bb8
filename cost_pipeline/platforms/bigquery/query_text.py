"""What we learn from a query's text, as SQL for BigQuery (a pull) and for DuckDB (an import).

The digest tells whether two runs asked the same thing, which BigQuery's own hash cannot, as it
ignores literals. It is 32 bits of a hash of the text, less the comments that open and end it.
It is null for a query whose result can change by itself, and for dbt's, whose SQL we have.
"""

from cost_pipeline.store.ingest.query_comment import CLOSING_COMMENTS, OPENING_COMMENTS

_DBT = '"app": "dbt"'
_VARIES = (
    r"(?i)\bcurrent_(?:date|time)|\b(?:rand|generate_uuid|session_user|external_query)\s*\("
    r"|\b(?:tablesample|system_time|information_schema)\b|[\s(,=<>][@?]"
)
"""The clock, chance, the caller, or a parameter, whose value is not in the text.

Not built from `sql/volatile.py`: it decides which stored rows have a digest, and it is part of the
export query that users have saved, so it must not change when that list grows."""
_REFRESH = r"(?i)^\s*call\s+bq\.refresh_materialized_view\s*\(\W*([\w.:-]+)"

IN_WAREHOUSE = {
    "query_digest": f"""CASE WHEN query != '' AND STRPOS(query, '{_DBT}') = 0
      AND NOT REGEXP_CONTAINS(query, r'{_VARIES}')
    THEN SUBSTR(TO_HEX(MD5(REGEXP_REPLACE(
      REGEXP_REPLACE(query, r'{OPENING_COMMENTS}', ''),
      r'{CLOSING_COMMENTS}', ''))), 1, 8) END""",
    "refreshed_view": f"REGEXP_EXTRACT(query, r'{_REFRESH}')",
}


def digest(query: str) -> str:
    opened = f"regexp_replace({query}, '{OPENING_COMMENTS}', '')"
    return f"""case when {query} = '' or contains({query}, '{_DBT}') then null
        when not regexp_matches({query}, '{_VARIES}')
        then left(md5(regexp_replace({opened}, '{CLOSING_COMMENTS}', '')), 8) end"""


def refreshed_view(query: str) -> str:
    """The view in `CALL BQ.REFRESH_MATERIALIZED_VIEW('project.dataset.view')`."""
    found = f"regexp_extract({query}, '{_REFRESH}', 1)"
    return f"if(regexp_matches({query}, '{_REFRESH}'), {found}, null)"
