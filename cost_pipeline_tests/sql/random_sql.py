"""Seeded queries in the idioms of dbt models, over a parent `p` and a lookup table `q`.

The forms are written from the warehouses' manuals, not from our lists of signatures. A hole such
as `{d}` takes a column or another form of that kind, and now and then one of the wrong kind.
"""

import re

_COLUMNS = {"i": "id n", "f": "f", "m": "amount", "s": "s code", "b": "flag", "d": "day"}
_COLUMNS |= {"t": "ts", "a": "tags", "r": "info"}
_TYPES = {
    "bigquery": "int64;int64;float64;numeric;string;string;bool;date;timestamp;array<string>;"
    "struct<k int64, label string>",
    "databricks": "bigint;int;double;decimal(12,2);string;string;boolean;date;timestamp;"
    "array<string>;struct<k:int,label:string>",
    "duckdb": "bigint;int;double;decimal(12,2);varchar;varchar;boolean;date;timestamp;varchar[];"
    "struct(k int, label varchar)",
}
_ANYWHERE = """
i: {i} + {i}; {i} * 2; -{i}; abs({i}); length({s}); coalesce({i}, 0); nullif({i}, 0); info.k
i: case when {b} then 1 else 0 end; extract(year from {d}); greatest({i}, {i}); cast({s} as INT)
f: {f} * {i}; {i} / {i}; round({f}, 2); sqrt({f}); ln({f}); pow({i}, 2); coalesce({f}, 0); {f} - 0.5
m: {m} + {m}; {m} * {i}; {m} * 1.25; {m} / 100; round({m}, 1); coalesce({m}, 0); abs({m}); -{m}
m: case when {b} then {m} else 0 end; floor({m}); {m} - {i}; {m} / nullif({i}, 0)
s: lower({s}); upper(trim({s})); {s} || '-' || {s}; concat({s}, {s}); substr({s}, 1, 3); info.label
s: replace({s}, 'a', 'b'); coalesce({s}, 'none'); cast({i} as TEXT); cast({d} as TEXT); left({s}, 2)
s: case {i} when 1 then 'one' else {s} end; nullif({s}, ''); lpad({s}, 5, '0'); if({b}, {s}, null)
b: {i} > 0; {s} = 'a'; {s} in ('a', 'b'); {d} >= '2024-01-01'; {m} between 1 and {f}; {s} like 'a%'
b: {b} and not {b}; {t} is null; {t} > current_timestamp; {i} = {i}; coalesce({b}, false); {d} < {d}
b: {i} in (select id from q); exists (select 1 from q as z where z.tier = {s}); {s} <> {s}
d: cast({t} as date); current_date; coalesce({d}, {d}); {d} + 1; last_day({d}); date '2024-01-01'
t: cast({d} as timestamp); coalesce({t}, {t}); {t} + interval 1 hour; least({t}, {t})
total: count(*); count(distinct {s}); sum({i}); sum({m}); sum({f}); avg({i}); avg({m}); min({d})
total: max({t}); max({s}); any_value({r}); stddev({f}); sum(case when {b} then {m} end)
total: max_by({s}, {t})
total: sum({m}) / count(*); approx_count_distinct({i}); array_agg({i}); round(avg({f}), 1)
over: row_number() over (partition by {s} order by {t} desc); lag({d}) over (order by {i})
over: sum({m}) over (partition by {i}); rank() over (order by {m}); ntile(4) over (order by {f})
over: first_value({s}) over (partition by {d} order by {t}); count(*) over (partition by {b})
"""
_OWN = {
    "bigquery": """
i: date_diff({d}, {d}, day); timestamp_diff({t}, {t}, hour); array_length({a}); div({i}, 2)
i: farm_fingerprint({s}); unix_seconds({t}); strpos({s}, 'a'); mod({i}, 7); safe_cast({s} as int64)
f: safe_divide({i}, {i}); ieee_divide({f}, 2); round({i}); ceil({f}); log({f}, 2)
m: safe_divide({m}, {i}); cast({f} as numeric); trunc({m}, 1); ifnull({m}, 0.0)
s: to_hex(md5({s})); format_date('%Y', {d}); {a}[safe_offset(0)]; json_value({s}, '$.a')
s: regexp_extract({s}, r'(a)'); array_to_string({a}, ','); to_json_string({r}); net.host({s})
s: normalize_and_casefold({s}, nfkc); format('%d', {i}); (select max(x) from unnest({a}) as x)
b: starts_with({s}, 'a'); regexp_contains({s}, r'a'); {s} in unnest({a}); {b} is true
d: date_trunc({d}, month); date_add({d}, interval {i} day); date({t}, 'UTC'); date({t})
d: safe.parse_date('%F', {s}); date_trunc({d}, week(monday)); extract(date from {t})
t: timestamp_trunc({t}, day); timestamp_sub({t}, interval 1 day); timestamp({d})
t: timestamp_micros({i})
a: split({s}, ','); [{s}, 'x']; array(select x from unnest({a}) as x order by x)
a: array_concat({a}, {a})
r: struct({i} as k, {s} as label)
total: countif({b}); logical_or({b}); string_agg(distinct {s}, ',')
total: approx_quantiles({f}, 4)[offset(2)]
total: array_agg({r} order by {t} desc limit 1)[offset(0)]; array_concat_agg({a})
""",
    "databricks": """
i: datediff({d}, {d}); size({a}); {i} div 2; year({d}); hash({s}); unix_timestamp({t}); {i} % 7
i: timestampdiff(hour, {t}, {t}); try_cast({s} as bigint); instr({s}, 'a'); ceil({f})
i: weekofyear({t})
f: months_between({d}, {d}); try_divide({i}, {i}); double({m}); log10({f})
m: cast({f} as decimal(18, 4)); nvl({m}, 0); bround({m}, 1); {m} % 10
s: md5({s}); sha2({s}, 256); date_format({t}, 'yyyy'); {a}[0]; element_at({a}, 1); to_json({r})
s: get_json_object({s}, '$.a'); regexp_extract({s}, '(a)', 1); concat_ws('-', {s}, {i})
s: initcap({s})
s: array_join({a}, ','); map('a', {s})['a']; split_part({s}, '-', 1); from_json({s}, 'a string').a
b: {s} rlike 'a'; array_contains({a}, {s}); {i} <=> {i}; exists({a}, x -> x = 'a'); isnull({m})
d: to_date({s}, 'yyyy'); date_add({d}, 7); add_months({d}, 1); trunc({d}, 'MM')
d: {d} - interval 1 month
t: date_trunc('day', {t}); to_timestamp({s}); from_utc_timestamp({t}, 'UTC'); dateadd(day, 1, {t})
a: split({s}, ','); array({s}, 'x'); transform({a}, x -> upper(x)); filter({a}, x -> x <> '')
a: sort_array({a})
r: named_struct('k', {i}, 'label', {s})
total: count_if({b}); bool_or({b}); collect_set({s}); first({d}, true); percentile({f}, 0.5)
total: median({i})
""",
    "duckdb": """
i: date_diff('day', {d}, {d}); len({a}); year({d}); {i} % 7; strpos({s}, 'a')
i: try_cast({s} as bigint)
f: epoch({t}); log10({f}); ceil({f})
s: md5({s}); strftime({t}, '%Y'); {a}[1]; regexp_extract({s}, 'a'); split_part({s}, '-', 1)
s: {s}.upper()
b: regexp_matches({s}, 'a'); list_contains({a}, {s}); {s} ilike 'a%'
d: make_date({i}, 1, 1); {t}::date
t: date_trunc('day', {t}); strptime({s}, '%Y')
a: string_split({s}, ','); [{s}, 'x']; list_transform({a}, lambda x: upper(x)); list_sort({a})
total: count_if({b}); bool_or({b}); string_agg({s}, ','); first({d}); median({f})
total: list({s} order by {t})
""",
}
_ELEMENTS = {
    "bigquery": "left join unnest(tags) as tag",
    "databricks": "lateral view outer explode(tags) e as tag",
    "duckdb": "cross join unnest(tags) as e(tag)",
}
_HOLE = re.compile(r"\{(\w)\}")


def tables(dialect):
    names, kinds = " ".join(_COLUMNS.values()).split(), _TYPES[dialect].split(";")
    parent = dict(zip(names, kinds, strict=True))
    return {"p": parent, "q": {"id": parent["id"], "tier": parent["s"], "since": parent["day"]}}


def forms(dialect):
    """The forms that give each kind of value."""
    parent, found = tables(dialect)["p"], {}
    text = (_ANYWHERE + _OWN[dialect]).replace("INT", parent["n"]).replace("TEXT", parent["s"])
    for kind, _, listed in (line.partition(": ") for line in text.splitlines() if line):
        found.setdefault(kind, []).extend(listed.split("; "))
    return found


class Generator:
    def __init__(self, dialect, rng, mistakes=0.02):
        self._dialect, self._rng, self._mistakes = dialect, rng, mistakes
        self._forms = forms(dialect)

    def value(self, kind=None, depth=2):
        rng = self._rng
        if kind is None or (kind in _COLUMNS and rng.random() < self._mistakes):
            kind = rng.choice(list(_COLUMNS))
        if kind in _COLUMNS and (not depth or kind not in self._forms or rng.random() < 0.35):
            name = rng.choice(_COLUMNS[kind].split())
            return f"p.{name}" if name == "id" or rng.random() < 0.3 else name
        return _HOLE.sub(
            lambda hole: self._operand(hole[1], depth - 1), rng.choice(self._forms[kind])
        )

    def _operand(self, kind, depth):
        text = self.value(kind, depth)
        return text if re.fullmatch(r"[\w.]+", text) else f"({text})"

    def query(self):
        rng, value = self._rng, self.value
        joins = ["", "", "", "left join q on q.id = p.id", "join q using (id)"]
        joins += [f"full join q on tier = {self._operand('s', 0)}", _ELEMENTS[self._dialect]]
        source = f"from p {rng.choice(joins)}" + f" where {value('b')}" * (rng.random() < 0.4)
        items = [value() for _ in range(rng.randint(1, 3))]
        shape = rng.choice(
            ["plain", "plain", "group", "group", "over", "union", "star", "distinct"]
        )
        tail = ""
        if shape == "group":
            key = value(rng.choice("isdb"), 1)
            items = [key, value("total"), value("total")]
            tail = f" group by {rng.choice(['1', 'c0', key, 'all'])}"
            tail += f" having {value('total', 1)} is not null" * (rng.random() < 0.3)
        elif shape == "over":
            items.append(value("over", 1))
        elif shape == "union":
            kinds = rng.choices(list(_COLUMNS), k=2)
            items = [value(kind, 1) for kind in kinds]
            tail = f" union all select {', '.join(value(kind, 1) for kind in kinds)} from p"
        listed = ", ".join(f"{item} as c{n}" for n, item in enumerate(items))
        start = {"star": "p.*, ", "distinct": "distinct "}.get(shape, "")
        sql = f"select {start}{listed} {source}{tail}"
        return rng.choice(
            [
                sql,
                f"{sql} order by c0 limit 9",
                f"select * from ({sql}) as x",
                f"select c0, count(*) as total from ({sql}) as x group by c0",
            ]
        )


def edited(columns, rng, other_types):
    """A parent's columns after one edit, and what that edit was."""
    name, edit = rng.choice(list(columns)), rng.choice(["drop", "retype", "retype", "add"])
    if edit == "add":
        name = rng.choice([key for key in ("tier", "c0", "since", "tag") if key not in columns])
    if edit == "drop":
        return {key: kind for key, kind in columns.items() if key != name}, f"drop {name}"
    kind = rng.choice([kind for kind in other_types if kind != columns.get(name)])
    return columns | {name: kind}, f"{edit} {name} as {kind}"
