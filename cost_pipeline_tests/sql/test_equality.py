"""Two queries are equal only where that is shown."""

import random
import re
from collections import Counter

import duckdb
import pytest
import sqlglot

from cost_pipeline.sql.queries import Queries
from cost_pipeline_tests.sql.binding import bound, fingerprint, shapes_of
from cost_pipeline_tests.sql.mutations import mutants
from cost_pipeline_tests.sql.statements import STATEMENTS, TABLES

# The edits that `sql.tree` lists as no change.
DROPPED = re.compile(
    r"recase (Identifier|Var).this|flip Identifier.quoted|\w+ Paren.this|drop Join.kind"
    r"|(drop|flip) Ordered.desc|copy Window.(this|alias)|reorder Select.windows"
    r"|unwrap Subquery.this|drop Subquery.alias"
)


def kept_apart(dialect, seed, count):
    """How many edits were tried, and those that left our tree as it was."""
    rng, queries, tried, merged = random.Random(seed), Queries(dialect), 0, []
    for sql in STATEMENTS[dialect]:
        ours = queries.get(sqlglot.transpile(sql, dialect)[0])
        assert bound(sql, dialect, shapes_of(TABLES, dialect)).faults == (), sql
        for mutant in mutants(sql, dialect, rng, count):
            tried += 1
            if queries.get(mutant.sql) == ours and not DROPPED.fullmatch(mutant.edit):
                merged.append((mutant.edit, sql, mutant.sql))
    return tried, merged


@pytest.mark.parametrize("dialect", STATEMENTS)
def test_trees_that_sqlglot_tells_apart_stay_apart(dialect):
    tried, merged = kept_apart(dialect, seed=1, count=12)
    assert merged == []
    assert tried > 150


@pytest.mark.parametrize("dialect", STATEMENTS)
def test_a_query_reads_the_same_whatever_ctes_were_read_before(dialect):
    rng, shared = random.Random(1), Queries(dialect)
    openings = ("with a as ({}), b as ({})", "with a as ({}), b (x) as ({})", "with b as ({} ({})")
    endings = ("select * from a", "(with c as (from b) from c)", "select 1 union all select 2")
    bodies = rng.sample(STATEMENTS[dialect], 8)
    for _ in range(80):
        sql = f"{rng.choice(openings).format(*rng.sample(bodies, 2))}\n{rng.choice(endings)}"
        assert shared.get(sql) == Queries(dialect).get(sql), sql


def random_tables(rng):
    db = duckdb.connect(config={"threads": 1})

    def rows(*choices):
        cells = ([rng.choice([*each, "null"]) for each in choices] for _ in range(14))
        return ", ".join(f"({', '.join(map(str, row))})" for row in cells)

    number, text = range(4), ("'a'", "'A'", "'B'", "'ab'", "'7'")
    json = """'{"userId": 1, "USERiD": 2, "Tag": 3}'""", "'{}'"
    t = rows(number, number, number, text, json, ("[]", "[1, 2, 3]", "[2]"))
    u = rows(number, number, text, ("'2026-01-01'", "'2026-02-03'"))
    db.execute(f"""
        create table t (id int, n int, m int, s text, j json, xs int[]); insert into t values {t};
        create table u (id int, n int, k text, d date); insert into u values {u}
    """)
    return db


def called_equal(seed, count):
    """How many edits kept the fingerprint, and those of them that changed DuckDB's rows."""
    rng, shapes, equal, wrong = random.Random(seed), shapes_of(TABLES, "duckdb"), 0, []
    databases = [random_tables(rng) for _ in range(3)]

    def rows(sql):
        return [Counter(map(repr, db.execute(sql).fetchall())) for db in databases]

    for sql in STATEMENTS["duckdb"]:
        expected, ours = rows(sql), fingerprint(bound(sql, "duckdb", shapes))
        for mutant in mutants(sql, "duckdb", rng, count):
            result = bound(mutant.sql, "duckdb", shapes)
            if isinstance(result, str) or result.faults or fingerprint(result) != ours:
                continue
            try:
                found = rows(mutant.sql)
            except duckdb.Error:
                continue
            equal += 1
            if found != expected:
                wrong.append((mutant.edit, sql, mutant.sql))
    return equal, wrong


def test_queries_that_we_call_equal_give_equal_rows():
    equal, wrong = called_equal(seed=1, count=20)
    assert wrong == []
    assert equal > 100


def value(template, *words):
    return [f"select {template.format(word)} as v from t" for word in words]


def query(template, *words):
    return [template.replace("{}", word) for word in words]


CORRELATED = "(select sum(i.n) from t i where {})"
TWO_ROWS = "select id, 'a' as k, {} from t union all select id, 'b', {} from t"
CASES = 'select {} from (select n as amount, m as "Amount" from t) x'
# A query, a harmless rewording of it, and an edit that changes its result.
TRIPLES = [
    ("bigquery", *query("select json_value(j, {}) from t", "'$.aB'", '"$.aB"', "'$.ab'")),
    ("bigquery", *value("{}", "t.j.userId", "T.J.userId", "t.j.userid")),
    ("bigquery", *value("regexp_contains(s, {})", r"r'\d'", r"'\\d'", r"r'\D'")),
    ("bigquery", *value("date_trunc(date(s), {})", "week(monday)", "WEEK(MONDAY)", "week")),
    ("bigquery", *value("{}(s as int64)", "cast", "CAST", "safe_cast")),
    ("bigquery", *value("xs[{}(1)]", "offset", "OFFSET", "ordinal")),
    ("bigquery", *value("{}(n, 0)", "ifnull", "coalesce", "nullif")),
    ("bigquery", *value("shop.{}", "fee(n)", "fee(N)", "Fee(n)")),
    ("bigquery", *value("array(select x from unnest(xs) x order by {})", "x", "1 asc", "x desc")),
    ("bigquery", *value(CORRELATED, "i.id < t.id", "t.id > i.id", "i.id > t.id")),
    (
        "bigquery",
        *query(
            "select id from t {} all by name select id, k from u",
            "full union",
            "outer union",
            "left union",
        ),
    ),
    (
        "bigquery",
        *query(
            "from t {}",
            "|> limit 9 |> where n > 1",
            "|> limit 9 |> where 1 < n",
            "|> where n > 1 |> limit 9",
        ),
    ),
    (
        "bigquery",
        "select s, sum(n) from t group by 1",
        *query("from t |> aggregate sum(n) group by {}", "s", "lower(s)"),
    ),
    ("databricks", *value("s rlike {}", r"'\\d'", r"r'\d'", r"'\d'")),
    (
        "databricks",
        *value("to_json({})", "named_struct('aB', n)", "struct(n as aB)", "struct(n as ab)"),
    ),
    ("databricks", *value("{}", "cast(s as timestamp)", "to_timestamp(s)", "to_timestamp(s, 'y')")),
    (
        "databricks",
        *value("zip_with(xs, xs, {})", "(a, b) -> a - b", "(b, a) -> b - a", "(b, a) -> a - b"),
    ),
    (
        "databricks",
        *query("select x from t lateral view {}(xs) e as x", "explode", "EXPLODE", "outer explode"),
    ),
    (
        "databricks",
        *query("select collect_list(n) from (select * from t order by {})", "m", "m asc", "m desc"),
    ),
    (
        "duckdb",
        TWO_ROWS.format("n", "m"),
        "select id, 'b', m from t union all select id, 'a', n from t",
        TWO_ROWS.format("m", "n"),
    ),
    ("duckdb", *query("select {} from t full join u using (id)", "t.id", "T.ID", "id")),
    ("postgres", *value("s::{}", "varchar(3)", "character varying(3)", "varchar(30)")),
    ("postgres", *query(CASES, '"Amount"', 'x."Amount"', '"amount"')),
    (
        "postgres",
        *value(
            "{}",
            "sum(n) over (partition by m order by id)",
            "SUM(n) OVER (PARTITION BY m ORDER BY id ASC)",
            "sum(n) over (partition by m, id)",
        ),
    ),
    ("snowflake", *value("j:{}", "aB::string", "aB::text", "ab::string")),
]


@pytest.mark.parametrize(("dialect", "sql", "same", "other"), TRIPLES)
def test_a_rewording_keeps_the_fingerprint_and_an_edit_does_not(dialect, sql, same, other):
    results = [bound(text, dialect, shapes_of(TABLES, dialect)) for text in (sql, same, other)]
    assert [result.faults for result in results] == [(), (), ()]
    first, second, third = map(fingerprint, results)
    assert first == second != third
