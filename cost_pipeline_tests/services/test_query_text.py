"""A pull and an import learn the same from a query's text, and a pull sends none of it."""

import json

import pyarrow as pa
import pytest

from cost_pipeline.platforms.bigquery import query_text
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.ingest import query_comment
from cost_pipeline_tests.stand_ins.bigquery_engine import Engine

SECRET = "s3cret"
NODE = "model.a.b"
FIELDS = f'"app": "dbt", "target_name": "prod", "node_id": "{NODE}"'
STAMP = f"/* {{{FIELDS}}} */"
ARGS = f'"args": "build -s staging.* models/* --vars {{\\"node_id\\": \\"{SECRET}\\"}}"'
OTHER = f'/* {{"scheduler": "nightly", "node_id": "{SECRET}"}} */'
DAGSTER = f"/* bigquery_dagster_dbt_v1_opaque_id[[[{NODE}:0000-1]]] */"
STAMPED = [
    f"{STAMP}\nselect '{SECRET}'",
    f"\n  {STAMP} select '*/'",
    f'/*{{"node_id": "{NODE}", "app":"dbt"}}*/ select 1',
    f"/* {{{FIELDS}, {ARGS}}} */ select 1",
    f"/* {{{ARGS}, {FIELDS}}} */ select 1",
    f"select 1\n/* {{{FIELDS}, {ARGS}}} */;",
    f'/* {{{FIELDS}, "args": "an "unescaped" {SECRET}"}} */ select 1',
    f"{OTHER}\n{STAMP}\nselect 1",
    f"-- {SECRET}\n{STAMP} select 1",
    f"select 1\n{OTHER}\n{STAMP};\n",
    f"select 1\n{STAMP}\n{OTHER};",
    f"select 1\n{STAMP};\n-- {SECRET}",
    f"select '{SECRET}'\n{DAGSTER}",
]
UNSTAMPED = [
    f"select '{STAMP}' from log",
    f"select '{DAGSTER}' from log",
    f"select 1 {STAMP} union all select 2",
    f"select 1 {STAMP} union all select 2 {OTHER}",
    f"/* a */ select 1 {STAMP} union all select 2 /* b */",
    'select "dbt" /* node_id */',
    f'/* {{"app": "dashboard", "title": "dbt", "node_id": "{NODE}"}} */ select 1',
    "",
]


def learned(queries, in_warehouse, on_import):
    """The same list from both engines."""
    rows = pa.table({"n": range(len(queries)), "query": queries})
    engine = Engine()
    engine.add_table("p.d.jobs", rows)
    pulled = engine.execute(f"SELECT {in_warehouse} AS v FROM p.d.jobs ORDER BY n").rows
    imported = memory_connection().sql(f"select {on_import('query')} from rows order by n")
    return [row["v"] or None for row in pulled], [value for (value,) in imported.fetchall()]


def test_dbts_comment_is_found_among_those_at_either_end_and_only_our_fields_are_kept():
    in_warehouse = query_comment.extract("query", query_comment.GOOGLE_SQL)
    for found in learned(STAMPED + UNSTAMPED, in_warehouse, query_comment.from_text):
        nodes = [comment and json.loads(comment)["node_id"] for comment in found]
        assert nodes == [NODE] * len(STAMPED) + [None] * len(UNSTAMPED)
        assert SECRET not in str(found)


def digests(*queries):
    pulled, imported = learned(queries, query_text.IN_WAREHOUSE["query_digest"], query_text.digest)
    assert pulled == imported
    return pulled


def test_the_digest_ignores_edge_comments_but_not_literals():
    plain, commented, other = digests(
        "select * from t where email = 'a@b.c'",
        "-- Looker Query Context '{}'\nselect * from t where email = 'a@b.c';\n/* run 2 */",
        "select * from t where email = 'z@b.c'",
    )
    assert plain == commented != other


@pytest.mark.parametrize(
    "varying",
    ["CURRENT_DATE", "current_timestamp()", "rand ()", "@run_date", "?", "session_user()"],
)
def test_a_query_whose_result_changes_by_itself_has_no_digest(varying):
    harmless, found = digests("select brand(x), current_stock from t", f"select {varying} from t")
    assert harmless and found is None


def test_a_refresh_names_its_view():
    queries = ["CALL BQ.REFRESH_MATERIALIZED_VIEW('my-p.d.mv')", "select 'call bq'"]
    in_warehouse = query_text.IN_WAREHOUSE["refreshed_view"]
    assert learned(queries, in_warehouse, query_text.refreshed_view) == (["my-p.d.mv", None],) * 2
