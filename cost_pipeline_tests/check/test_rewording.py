"""SQL that is reworded is no drift, and SQL that cannot run does not pass."""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, incremental

ORDERS, CUSTOMERS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'customers') }}"
STG = f"select id, status, amount, day from {ORDERS}"
JOIN = "select o.day, c.tier from ORDERS o join CUSTOMERS c on c.id = o.customer_id"
LEFT = JOIN.replace("join", "left join")
NUMBERED = "(select *, row_number() over (partition by id) as n from CUSTOMERS)"
WINDOW = "row_number() over (partition by id order by day)"


def drifts(tmp_path, before, after):
    sides = (
        sql.replace("ORDERS", ORDERS).replace("CUSTOMERS", CUSTOMERS) for sql in (before, after)
    )
    base, head = ({"fct": incremental(f"select * from ({sql}) as q")} for sql in sides)
    return alarms(check(tmp_path, base, head))


@pytest.mark.parametrize(
    ("before", "same", "other"),
    [
        (
            "if(status = 'a', 1, 0)",
            "case status when 'a' then 1 else 0 end",
            "if(status = 'a', 0, 1)",
        ),
        (
            "if(id = 1, 1, if(id = 2, 2, null))",
            "case when id = 1 then 1 when id = 2 then 2 end",
            "if(id = 1, 1, 2)",
        ),
        ("amount between 1 and 3", "amount <= 3 and amount >= 1", "amount > 1 and amount <= 3"),
        ("status in ('a', 'b')", "status = 'b' or status = 'a'", "status in ('a', 'B')"),
        ("status <> 'a'", "not status in ('a')", "status = 'a'"),
        ("coalesce(id, coalesce(amount, 0))", "coalesce(id, amount, 0)", "coalesce(amount, id, 0)"),
        ("year(day)", "extract(year from day)", "extract(month from day)"),
        ("amount / 100", "amount / 100.0", "amount / 100.5"),
    ],
)
def test_a_value_in_other_words(tmp_path, before, same, other):
    before, same, other = (f"select day, {v} as v from ORDERS" for v in (before, same, other))
    assert drifts(tmp_path / "a", before, same) == set()
    assert drifts(tmp_path / "b", before, other) == {"diverges fct logic_drift"}


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        (JOIN, "select o.day, tier from CUSTOMERS c, ORDERS o where o.customer_id = c.id", True),
        (f"{JOIN} and tier = 'a'", f"{JOIN} where tier = 'a'", True),
        (f"{LEFT} and tier = 'a'", f"{LEFT} where tier = 'a'", False),
        (
            f"{LEFT} where amount > 1",
            LEFT.replace("ORDERS", "(from ORDERS where amount > 1)"),
            True,
        ),
        (
            f"{JOIN} where tier = 'a'",
            JOIN.replace("CUSTOMERS", "(from CUSTOMERS where tier = 'a')"),
            True,
        ),
        (
            f"{LEFT} where tier = 'a'",
            LEFT.replace("CUSTOMERS", "(from CUSTOMERS where tier = 'a')"),
            False,
        ),
        (
            f"select day from ORDERS qualify {WINDOW} = 1",
            f"select day from (select *, {WINDOW} as n from ORDERS) where n = 1",
            True,
        ),
        (
            f"select day from ORDERS where id > 1 qualify {WINDOW} = 1",
            f"select day from (select *, {WINDOW} as n from ORDERS) where n = 1 and id > 1",
            False,
        ),
        ("select distinct id, day from ORDERS", "select id, day from ORDERS group by 1, 2", True),
        (
            "select id, day from ORDERS order by 1 limit 9",
            "select id, day from ORDERS order by id limit 9",
            True,
        ),
        (
            "select id, day from ORDERS order by 1 limit 9",
            "select day, id from ORDERS order by 1 limit 9",
            False,
        ),
    ],
)
def test_rows_in_other_words(tmp_path, before, after, is_same):
    assert drifts(tmp_path, before, after) == (set() if is_same else {"diverges fct logic_drift"})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (STG, f"{STG} where count(*) > 1", "fails stg misplaced_aggregate"),
        *(
            (
                STG,
                f"select id, {value} as n from ({STG}) as s group by {keys}",
                "fails stg misplaced_aggregate",
            )
            for value, keys in (
                ("count(*)", "1, 2"),
                ("max(id) + 1", "id, n"),
                ("1", "id, sum(id)"),
                ("rank() over (order by id)", "1, 2"),
            )
        ),
        (STG, f"{STG} where {WINDOW} = 1", "fails stg misplaced_aggregate"),
        (f"with a as ({STG}) from a", f"with b as ({STG}) from a", "fails stg broken_ref"),
        (STG, "select id from ordres", "unchecked stg unknown_table"),
        (STG, f"{STG} order by 5", "fails stg broken_ref"),
    ],
)
def test_sql_that_cannot_run(tmp_path, before, after, expected):
    assert alarms(check(tmp_path, {"stg": before}, {"stg": after})) == {expected}


@pytest.mark.parametrize(
    ("right", "is_single"),
    [
        ("from CUSTOMERS qualify row_number() over (partition by id order by tier) = 1", True),
        (
            f"from {NUMBERED} where n = 1",
            True,
        ),
        ("from CUSTOMERS qualify row_number() over (partition by id, tier) = 1", False),
        ("from CUSTOMERS qualify rank() over (partition by id order by tier) = 1", False),
        (
            f"select c.* from {NUMBERED} c, ORDERS where n = 1",
            False,
        ),
    ],
)
def test_a_left_join_to_the_first_row_of_each_key_changes_no_rows(tmp_path, right, is_single):
    before = "select o.id, o.day from ORDERS o"
    found = drifts(tmp_path, before, f"{before} left join ({right}) c on c.id = o.customer_id")
    assert found == (set() if is_single else {"diverges fct logic_drift"})


@pytest.mark.parametrize(
    ("value", "is_same"),
    [
        ("amount * 100 + 1", True),
        ("cast(amount as decimal(18, 2))", True),
        ("amount, sum(amount) over (partition by day)", True),
        ("amount * 0", False),
        ("amount % 2", False),
        ("amount, sum(amount) over (partition by status)", False),
    ],
)
def test_distinct_keeps_its_rows_while_its_columns_tell_the_same_apart(tmp_path, value, is_same):
    sql = "select day from (select distinct day, {} as v from ORDERS)"
    found = drifts(tmp_path, sql.format("amount"), sql.format(value))
    assert found == (set() if is_same else {"diverges fct logic_drift"})


@pytest.mark.parametrize(("before", "after"), [("{'a': id}", "{'b': id}"), ("day", "id")])
def test_duckdb_has_no_cast_for_some_new_types(tmp_path, before, after):
    sql = "select day, {} as v from ORDERS"
    assert drifts(tmp_path, sql.format(before), sql.format(after)) == {
        "fails fct schema_change_refused"
    }


PARENT = f"select id, day, {{'a': status, 'b': amount}} as s, amount as net_cents from {ORDERS}"
IDS = f"select id from {ORDERS}"


@pytest.mark.parametrize(
    ("base", "edit", "expected"),
    [
        (
            {"r": "select struct_extract(s, 'b') as b from STG"},
            ("'b'", "'c'"),
            "fails r broken_ref",
        ),
        (
            {"w": "select list(s) as l from STG", "r": "select i.b from W, unnest(l) as u(i)"},
            ("'b'", "'c'"),
            "fails r broken_ref",
        ),
        (
            {"stg": IDS, "r": f"{IDS} where id in (from STG)"},
            ("id", "id, day"),
            "fails r wrong_type",
        ),
        (
            {"r": "select year(day) as y from STG"},
            ("day", "day::text as day"),
            "fails r wrong_type",
        ),
        (
            {"r": "select s.a from STG"},
            ("{'a': status, 'b': amount}", "status"),
            "fails r wrong_type",
        ),
        (
            {"w": "select unnest(s) from STG", "r": "select b from W"},
            ("'b'", "'c'"),
            "fails r broken_ref",
        ),
        (
            {"w": "select columns('_cents$') from STG", "r": "select net_cents from W"},
            ("net_", "all_"),
            "fails r broken_ref",
        ),
        (
            {"w": "select max(columns(*)) from STG", "r": "select net_cents from W"},
            ("net_", "all_"),
            "unchecked r unknown_columns",
        ),
    ],
)
def test_a_parents_edit_that_its_reader_cannot_take(tmp_path, base, edit, expected):
    files = {"stg": PARENT} | {
        name: sql.replace("STG", "{{ ref('stg') }}").replace(" W", " {{ ref('w') }}")
        for name, sql in base.items()
    }
    assert alarms(check(tmp_path, files, {"stg": files["stg"].replace(*edit, 1)})) == {expected}


@pytest.mark.parametrize(
    ("adapter", "rows", "expected"),
    [
        ("duckdb", "b,2\na,1", set()),
        ("duckdb", "a,high\nb,2", {"fails rates seed_schema_change", "diverges fct logic_drift"}),
        ("duckdb", "a,1.5\nb,2", {"diverges rates seed_misloaded", "diverges fct logic_drift"}),
        ("bigquery", "a,1.5\nb,2", {"diverges fct logic_drift"}),
    ],
)
def test_a_seeds_new_values(tmp_path, adapter, rows, expected):
    fct = incremental(f"select day, rate from {ORDERS} join {{{{ ref('rates') }}}} using (status)")
    base = {"seed:rates": "status,rate\na,1\nb,2\n", "fct": fct}
    found = alarms(check(tmp_path, base, {"seed:rates": f"status,rate\n{rows}\n"}, adapter=adapter))
    assert found == expected
