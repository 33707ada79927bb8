"""What a reader makes of a column's new type. `sweep` puts such cases to the engines."""

import pytest

from cost_pipeline_tests.sql.binding import bound, shapes_of

# The reader of `x`, a type that it runs on, and other types: those that are as good, those that
# it may or may not take, and those that it refuses.
_CASES = {
    "bigquery": """
format('%d', x) | int64 | | | numeric; string
format("%5.2f%% of %s", x, s) | float64 | numeric | | int64
format('%*d', n, x) | int64 | | | float64
format(s, x) | int64 | | numeric |
shop.fee(x) | int64 | | numeric |
shop.fee(cast(x as string)) | int64 | numeric; date | | json
to_json_string(x) | int64 | struct<a int64>; array<date> | |
date_add(x, interval 1 month) | date | datetime | | timestamp
date_trunc(x, hour) | timestamp | datetime | | date
date_diff(x, x, week(monday)) | date | datetime | | timestamp
extract(hour from x at time zone 'UTC') | timestamp | | | datetime
x >= '2026-01-01' | date | timestamp; string | time | int64
x = '2026-01-01 10:00:00' | timestamp | string | date |
x like s | string | | | int64
n & x | int64 | | | numeric
case coalesce(x, x) when 1 then 2 end | int64 | numeric | | string
array_agg(x) | int64 | struct<a int64> | | array<int64>
array_agg(n order by x) | int64 | string | | array<int64>
array_to_string(x, ',') | array<string> | | | array<int64>
array_concat(x, [n]) | array<int64> | | array<float64> | array<string>
x in unnest([n]) | int64 | | float64 | string
sum(n) over (order by x range between 1 preceding and current row) | int64 | numeric | | date
count(*) over (partition by struct(x as a)) | int64 | string | | float64
cast(x as bytes) | string | | | float64
x.a | struct<a int64> | struct<a string, b int64>; json | geography | bytes
""",
    "databricks": """
x + 1 | date | bigint; decimal(9,2) | string | timestamp
d + x | int | smallint | | bigint; date
x - interval 1 month | date | timestamp | | string
date_add(d, x) | int | smallint | string | bigint; double
greatest(n, x) | int | double | | string
array_contains(array(s), x) | string | | | int
array_append(array(1.5d), x) | double | | decimal(9,2) | date
percentile(x, 0.5) | double | int | string | date
sum(x) | int | bigint; decimal(9,2) | string | date
x = n | int | bigint | boolean; string | date
x = '1' | string | int | date |
coalesce(d, x, 'none') | date | | int | array<int>
x div 2 | int | decimal(9,2) | string | double
bit_or(x) | int | bigint | | double
cast(x as int) | string | double | date | timestamp_ntz
concat_ws('-', s, x) | string | int; array<int> | | struct<a:int>
lower(x) | string | int; date | | array<int>
transform(x, e -> e + 1) | array<int> | array<bigint> | array<string> | array<boolean>
count(*) over (partition by x) | int | array<int> | | map<string,int>
n from t lateral view explode(x) as e | array<int> | array<date> | map<string,int> | int
x from t union all select struct(n) from t | struct<n:int> | | struct<b:bigint> | struct<n:date>
""",
}


def cases():
    for dialect, text in _CASES.items():
        for line in text.strip().splitlines():
            reader, old, *others = map(str.strip, line.split("|"))
            sql = f"select {reader}" + " from t" * (" from t " not in reader)
            for outcome, kinds in zip(("runs", "may fail", "fails"), others, strict=True):
                yield from ((dialect, sql, old, new, outcome) for new in kinds.split("; ") if new)


def over(kind, sql, dialect):
    table = {"x": kind, "n": "int", "s": "string", "d": "date"}
    return bound(sql, dialect, shapes_of({"t": table}, dialect))


@pytest.mark.parametrize(("dialect", "sql", "old", "new", "outcome"), list(cases()))
def test_a_reader_of_a_retyped_column(dialect, sql, old, new, outcome):
    before, after = over(old, sql, dialect), over(new, sql, dialect)
    assert before.faults == ()
    is_doubted = ("t", "x") in after.untried(before)
    assert ("fails" if after.faults else "may fail" if is_doubted else "runs") == outcome


@pytest.mark.parametrize(
    ("dialect", "value", "key", "is_refused"),
    [
        ("bigquery", "n in (select 1)", "n in (select 1)", True),
        ("bigquery", "n in (select 1)", "1", False),
        ("bigquery", "exists (select 1 from unnest([1]) as e where e = n)", "", True),
        ("bigquery", "(select max(n) from t)", "", False),
        ("databricks", "n in (select 1)", "n in (select 1)", False),
        ("databricks", "last_day(day)", "n", True),
        ("databricks", "dateadd(day, n, current_date)", "n", False),
    ],
)
def test_what_a_group_by_covers(dialect, value, key, is_refused):
    shapes = shapes_of({"t": {"n": "int", "day": "date"}}, dialect)
    result = bound(f"select {value} as a, count(*) from t group by {key or value}", dialect, shapes)
    assert [fault.kind for fault in result.faults] == ["ungrouped_column"] * is_refused


def test_a_whole_number_divided_by_a_fraction_is_a_decimal_on_databricks():
    assert (
        over("int", "select x / 1.5 from t", "databricks").shape.columns[0].type == "DECIMAL(17,6)"
    )
