"""Seeded random SQL, with DuckDB as the judge of names, types, faults and fingerprints."""

import contextlib
import itertools
import random
from collections import Counter

import duckdb
import pytest

from cost_pipeline.sql.bind import bind
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.shapes import as_read_by_children, opaque_shape
from cost_pipeline.sql.type_names import read_type
from cost_pipeline.sql.types import is_known

TABLES = {
    "t": {"id": "integer", "n": "bigint", "d": "decimal(10,2)", "f": "double", "s": "varchar"},
    "u": {"id": "integer", "m": "smallint", "s": "varchar", "day": "date"},
}
FORMS = (
    "{} * {}; {} * 0.25; coalesce({}, 1.5); "
    "{} + {}; {} * 2; {} / {}; {} - 1.5; {} % 3; -{}; coalesce({}, {}); coalesce({}, 0); "
    "greatest({}, {}); round({}, 1); abs({}); lower({}); {} || 'x'; concat({}, {}); length({}); "
    "cast({} as bigint); cast({} as varchar); {} > {}; {} is null; nullif({}, {}); year({}); "
    "case when {} is null then {} else {} end; case when {} is null then 1 else 0 end; "
    "sum({}) over (); avg({}) over (); max({}) over (partition by {}); count({}) over (); "
    "{} + interval 2 day; {} - {}; round({}); round({}, 3); floor({}); {} // 2; sqrt(abs({})); "
    "stddev({}) over (); count_if({} is null) over (); percent_rank() over (order by {}); "
    "week({}); last_day({}); strpos({}, 'a'); approx_count_distinct({}) over (); pow({}, 2); "
    "sum({}) over () * 3; sum({}) over () + 0.125; "
    "strftime({}, '%Y'); "
    "extract(month from {}); date_part('hour', {}); epoch({}); date({}); if({} is null, {}, null)"
).split("; ")


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, columns in TABLES.items():
            connection.execute(f"create table {name} ({', '.join(map(' '.join, columns.items()))})")
        connection.execute("""
            insert into t values (1, 7, 1.5, .5, 'A'), (2, null, 2.5, 3, 'b'), (2, 9, 0, 4, null);
            insert into u values (1, 3, 'A', '2026-01-01'), (1, 4, 'c', null), (5, null, 'b', null)
        """)
        yield connection


def bound(sql):
    shapes = {
        (name,): as_read_by_children(
            name, opaque_shape(name, [(c, read_type(k, "duckdb")) for c, k in columns.items()])
        )
        for name, columns in TABLES.items()
    }
    query = Queries("duckdb").get(sql)
    return query if isinstance(query, str) else bind(query, "duckdb", shapes.get, set())


def random_query(rng, depth=2):
    """The SQL, and names that it may well have."""
    if depth == 0:
        table = rng.choice(list(TABLES))
        return f"select * from {table}", list(TABLES[table])
    inner, names = random_query(rng, depth - 1)
    rest = rng.choice(
        ["", "", " join u using (id)", " left join u on u.id = a.id", " where {} is not null"]
    )
    names = names + ["m", "day"] * ("join" in rest) + ["absent"] * (rng.random() < 0.1)
    items, made = [], []
    for index in range(rng.randint(1, 3)):
        form, name = rng.choice(FORMS), f"c{depth}{index}"
        items.append(f"{form.format(*rng.choices(names, k=3))} as {name}")
        made.append(name)
    edits = f"exclude ({rng.choice(names)})", f"rename ({rng.choice(names)} as r{depth})"
    star = rng.choice([None, "a.*", *(f"a.* {edit}" for edit in edits)])
    tail = rest.format(rng.choice(names))
    body = f"select {', '.join(filter(None, [star, *items]))} from"
    sql = rng.choice([f"with a as ({inner}) {body} a{tail}", f"{body} ({inner}) as a{tail}"])
    return sql, made + names * bool(star)


def test_names_types_and_faults_agree(db):
    rng, seen = random.Random(1), Counter()
    for _ in range(1500):
        sql, _ = random_query(rng, rng.randint(1, 2))
        ours = bound(sql)
        try:
            described = db.execute(f"describe {sql}").fetchall()
        except duckdb.Error as error:
            if any(words in str(error) for words in ("not found", "Ambiguous", "does not ")):
                seen["refused"] += 1
                assert ours.faults, (sql, error)
            continue
        assert not ours.faults, sql
        assert [c.name for c in ours.shape.columns] == [row[0] for row in described], sql
        for column, row in zip(ours.shape.columns, described, strict=True):
            if is_known(column.type):
                seen["typed"] += 1
                assert column.type == read_type(row[1], "duckdb"), (sql, column.name)
    assert seen["refused"] > 100
    assert seen["typed"] > 1000


def test_grouping_faults_are_duckdbs(db):
    rng, seen = random.Random(4), Counter()
    values = "id; n; t.n; s; id + n; n * 2; lower(s); coalesce(n, id); s || 'x'; 1; d::int".split(
        "; "
    )
    totals = "count(*); sum(n) + id; list(n); mode(id); sum(sum(n)) over (); sum(n) filter (id > 1)"
    for _ in range(1200):
        items = rng.sample(values, rng.randint(1, 2)) + rng.sample(
            totals.split("; "), rng.randint(0, 1)
        )
        keys = ", ".join(rng.sample([*values[:-2], "1", "c0", items[0]], rng.randint(1, 2)))
        group = rng.choice(["", *[f"group by {keys}"] * 3, f"group by rollup ({keys})"])
        having = rng.choice(["", "", "having n > 1", "having max(n) > 1"]) if group else ""
        listed = ", ".join(f"{item} as c{n}" for n, item in enumerate(items))
        sql = f"select {listed} from t {group} {having}"
        is_faulted = any(fault.kind == "ungrouped_column" for fault in bound(sql).faults)
        try:
            db.execute(f"describe {sql}")
        except duckdb.BinderException as error:
            seen[is_faulted] += "must appear in the GROUP BY" in str(error)
        else:
            assert not is_faulted, sql
    assert seen[True] > 4 * seen[False] > 0


def test_rows_said_to_be_within_others_are(db):
    rng, found, pairs = random.Random(5), [], 0
    for _ in range(150):
        join = rng.choice(
            ["", "left join u using (id)", "join u using (id)", "right join u using (id)"]
        )
        where = rng.choice(["", "where n > 7", "where f < 4", "where n > 7 and f < 4"])
        sql = f"select {rng.choice(['', 'distinct'])} n, f from t {join} {where}"
        sql = rng.choice(
            [sql, f"{sql} union select n, f from t where id = 1", f"from ({sql}) limit 1"]
        )
        found.append((bound(sql).shape.rows, set(db.execute(sql).fetchall()), sql))
    for (rows, data, sql), (wider, more, other) in itertools.permutations(found, 2):
        if rows.is_within(wider):
            pairs += data < more
            assert data <= more, (sql, other)
    assert pairs > 100


def random_join(rng):
    """One of few enough queries that many are rewordings or near misses of each other."""
    on_t = rng.choice(
        [
            "true",
            "n between 7 and 8",
            "7 <= n and not n > 8",
            "s in ('A', 'b')",
            "s = 'b' or s = 'A'",
        ]
    )
    on_u = rng.choice(["true", "m > 3", "not m <= 3"])
    conditions = {"t": [], "u": [], "on": ["a.id = b.id"], "where": ["true"]}
    places = rng.choice(["t", "on", "where"]), rng.choice(["u", "on", "where"])
    for place, condition in zip(places, (on_t, on_u), strict=True):
        conditions[place].append(f"({condition})")
    t, u, on, where = (" and ".join(parts) or "true" for parts in conditions.values())
    sides = [f"(from t where {t}) a", f"(select id, m from u where {u}) b"]
    rng.shuffle(sides)
    join = rng.choice(["join", "join", "left join", "right join"])
    value = rng.choice(
        [
            "m",
            "b.id",
            "a.id",
            "count(*) over ()",
            "if(m = 3, n, 0)",
            "case m when 3 then n else 0 end",
        ]
    )
    late = rng.choice(["", "", "qualify count(*) over (partition by a.id) > 1"])
    return f"select {value} as v from {sides[0]} {join} {sides[1]} on {on} where {where} {late}"


def test_reworded_joins_have_one_fingerprint_and_others_do_not(db):
    rng, found = random.Random(6), {}
    queries = {random_join(rng) for _ in range(900)}
    for sql in sorted(queries):
        shape, data = bound(sql).shape, Counter(db.execute(sql).fetchall())
        other, expected = found.setdefault((shape.rows.value, shape.columns[0].value), (sql, data))
        assert data == expected, (sql, other)
    assert len(found) < 0.5 * len(queries)


def test_equal_fingerprints_mean_equal_data(db):
    rng, data, repeats = random.Random(2), {}, 0
    for _ in range(1200):
        sql, _ = random_query(rng, rng.randint(1, 2))
        with contextlib.suppress(duckdb.Error):
            rows = db.execute(sql).fetchall()
            shape = bound(sql).shape
            for position, column in enumerate(shape.columns):
                key, values = (
                    (shape.rows.value, column.value),
                    Counter(row[position] for row in rows),
                )
                repeats += key in data
                assert data.setdefault(key, values) == values, (sql, column.name)
    assert repeats > 500


def test_damaged_sql_never_crashes_the_analysis():
    rng, refused = random.Random(3), 0
    for _ in range(1500):
        words = random_query(rng)[0].split()
        for _ in range(rng.randint(1, 3)):
            words[rng.randrange(len(words))] = rng.choice([*words, "", "(", "*", ".", "union"])
        refused += isinstance(bound(" ".join(words)), str)
    assert 100 < refused < 1500


def test_absurd_nesting_is_refused():
    assert "brackets deep" in bound(f"select {'(' * 50_000}1{')' * 50_000}")
