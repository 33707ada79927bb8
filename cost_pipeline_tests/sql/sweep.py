"""Every type in every position of every form, where `random_sql` tries only some at random.

A form is a value, or a whole query over `p`. Each hole such as `{d}` takes every operand in turn
while the others hold a column of their own kind; then all holes of one kind take it at once, as
they do when a column is retyped. The holes `{x}` and `{y}` take every pair of operands, and `{v}`
and `{w}` every pair of the few that stand for the rest.
"""

import itertools
import re

from cost_pipeline.sql.dialects import DIALECTS
from cost_pipeline.sql.dialects.dialect import pairs
from cost_pipeline.sql.signatures import functions_of
from cost_pipeline_tests.sql import random_sql

_TYPES = {
    "bigquery": pairs("""
        i=int64 f=float64 m=numeric s=string b=bool d=date t=timestamp a=array<string> j=json
        r=struct<k~int64,label~string> n=datetime u=bytes z=array<int64> c=time g=geography
        big=bignumeric span=interval
    """),
    "databricks": pairs("""
        i=int f=double m=decimal(12,2) s=string b=boolean d=date t=timestamp a=array<string>
        r=struct<k:int,label:string> n=timestamp_ntz u=binary z=array<int> h=map<string,int>
        l=bigint j=variant tiny=smallint single=float
    """),
}
_LITERALS = ("1", "1.5", "'a'", "'2024-01-01'", "null", "(interval 1 day)", "(interval 1 month)")
_USUAL = pairs("""
    TEXT=s BIGINT=i INT=i INTEGER=i DOUBLE=f DECIMAL=m BOOLEAN=b DATE=d TIMESTAMPTZ=t TIMESTAMP=n
    TIME=c BINARY=u JSON=j VARIANT=j ARRAY=a MAP=h STRUCT=r N=i T=s U=s K=s V=s E=s O=s S=s
    VALUE=s SCALAR=s SORTED=s GROUPED=s
""")
_WINDOWS = ("lag", "lead", "nth_value", "percentile_cont", "percentile_disc")
_FEW = "ifmsbdtar"
_ANYWHERE = """
{x} + {y}; {x} - {y}; {x} * {y}; {x} / {y}; {x} || {y}; {x} = {y}; {x} < {y}; {x} in ({y}, {y})
coalesce({x}, {y}); greatest({x}, {y}); nullif({x}, {y}); case when {b} then {x} else {y} end
select {x} as v from p union all select {y} from p; {x} in (select {y} from p)
select {v} as v from p union distinct select {w} from p; {v} between {w} and {w}; least({v}, {w})
select {v} as v from p except distinct select {w} from p; {v} is distinct from {w}; {v} <> {w}
select 1 as v from (select {v} as k from p) as e join (select {w} as k from p) as o using (k)
select k from (select {v} as k from p) as e full join (select {w} as k from p) as o using (k)
select 1 as v from (select {v} as k from p) as e join (select {w} as k from p) as o on e.k = o.k
case {v} when {w} then 1 end; case coalesce({v}, {v}) when {w} then 1 end; if({b}, {v}, {w})
lag({v}, 1, {w}) over (order by {i}); {v} like {w}; {v} & {w}; mod({v}, {w}); concat({v}, {w})
coalesce({v}, {w}, 1); coalesce({v}, {w}, 'a'); {v} in ({w}, 1); {v} in ({w}, 'a')
coalesce(struct({v} as k), struct({w} as k)); struct({v} as k) = struct({w} as k)
select struct({v} as k) as v from p union all select struct({w} as k) from p
select struct({v} as k) as v from p union all select struct({w} as other) from p
select ARRAY({v}) as v from p union all select ARRAY({w}) from p; coalesce(ARRAY({v}), ARRAY({w}))
ARRAY({v}, {w}); ARRAY({v}) = ARRAY({w}); ARRAY({v}) || ARRAY({w}); ARRAY({i}); struct({i} as k)
select 1 as v from p where {b}; select 1 as v from p join q on {b}; {b} or {b}; not {b}
{b} is false; select count(*) as v from p having max({b}); select distinct {i} as v from p; +{i}
~{i}; {i} | {i}; select {i} as v from p group by 1; select {i} as v from p order by 1; {i} ^ {i}
{i} << {i}; select struct({i} as k) as v from p group by 1; select distinct ARRAY({i}) as v from p
select distinct struct({i} as k) as v from p; select struct({i} as k) as v from p order by 1
select {i} as v from p intersect distinct select {i} from p; ({r}).k; {s} not like {s}
select {i} in (select id from q) as v from p group by {i} in (select id from q)
select {i} in (select id from q) as v, count(*) as n from p group by 1
count(*) over (partition by struct({i} as k)); max(struct({i} as k)); count(distinct {i})
sum({i}) over (order by {i} range between 1 preceding and current row); sum(distinct {i})
lead({s}, 1) over (order by {i}); last_value({s}) over (order by {i}); count({i}); min_by({s}, {t})
nth_value({s}, 2) over (order by {i}); array_agg(distinct {i}); var_pop({f}); corr({f}, {f})
bit_and({i}); bit_or({i}); bit_xor({i}); bit_count({i}); sign({i}); exp({f}); log10({f}); sin({f})
atan2({f}, {f}); pow({f}, {f}); round({m}); round({f}, {i}); ceil({m}); log({f}); cbrt({f})
ltrim({s}); rtrim({s}); trim({s}); reverse({s}); repeat({s}, {i}); right({s}, {i}); left({s}, {i})
substr({s}, {i}, {i}); replace({s}, {s}, {s}); rpad({s}, {i}, {s}); lpad({s}, {i}); ascii({s})
translate({s}, {s}, {s}); regexp_replace({s}, {s}, {s}); chr({i}); instr({s}, {s}); initcap({s})
char_length({s}); octet_length({s}); soundex({s}); split({s}, {s}); sha1({s}); concat({s}, 'a')
extract(month from {d}); extract(hour from {t}); extract(second from {t}); extract(week from {d})
extract(day from {d}); extract(dayofweek from {d}); extract(quarter from {d}); {a}[{i}]
{d} + interval 1 day; {t} - interval 1 hour; nullifzero({i}); zeroifnull({i}); typeof({i})
"""
_OWN = {
    "bigquery": """
date_diff({x}, {y}, day); timestamp_diff({v}, {w}, hour); datetime_diff({v}, {w}, day)
div({v}, {w}); safe_divide({v}, {w}); safe_add({v}, {w}); safe_multiply({v}, {w})
safe_subtract({v}, {w}); pow({v}, {w}); {v} in unnest([{w}]); array_concat([{v}], [{w}])
generate_array({v}, {w}); date_diff({x}, {y}, hour); datetime_diff({x}, {y}, hour)
timestamp_diff({x}, {y}, week); date_diff({d}, {d}, isoyear); date_diff({d}, {d}, week(monday))
last_day({d}, week); datetime_add({n}, interval 1 day); timestamp_add({t}, interval 1 day)
{d} + interval 1 month; timestamp_diff({t}, {t}, month); datetime_diff({n}, {n}, month)
date_diff({d}, {d}, month); date_diff({d}, {d}, week); time_diff({c}, {c}, hour); safe_negate({i})
date_trunc({d}, hour); date_trunc({d}, day); datetime_trunc({n}, day); datetime_trunc({n}, hour)
timestamp_trunc({t}, month); timestamp_trunc({t}, hour); timestamp_trunc({t}, day, {s})
time_trunc({c}, hour); date_add({d}, interval 1 month); date_add({d}, interval 1 hour)
date_sub({d}, interval {i} week); datetime_add({n}, interval {i} hour); last_day({d}, month)
datetime_sub({n}, interval 1 month); timestamp_add({t}, interval {i} hour); datetime({t})
timestamp_add({t}, interval 1 month); time_add({c}, interval {i} hour); date({i}, {i}, {i})
datetime({t}, {s}); datetime({d}, {c}); timestamp({n}, {s}); time({t}); date({t}, {s}); string({t})
time({i}, {i}, {i}); extract(time from {t}); extract(datetime from {t}); extract(isoweek from {d})
extract(hour from {t} at time zone {s}); format_timestamp({s}, {t})
format_timestamp('%F', {t}, {s}); format_datetime({s}, {n}); format_time({s}, {c})
parse_date({s}, {s}); parse_timestamp({s}, {s}, {s}); parse_datetime({s}, {s}); unix_date({d})
unix_millis({t}); timestamp_seconds({i}); to_json({r}); timestamp_millis({i})
date_from_unix_date({i}); generate_date_array({d}, {d}); parse_json({s})
generate_date_array({d}, {d}, interval {i} day); generate_timestamp_array({t}, {t}, interval 1 day)
format('%s', {s}); format('%.2f', {f}); format('%t', {s}); format('%05d-%s', {i}, {s}); format({s})
format('%x', {i}); format('%e', {f}); format("%'d%%", {i}); format('%*d', {i}, {i})
format('%p', {j}); trim({s}, {s}); ends_with({s}, {s}); regexp_extract_all({s}, {s})
regexp_extract({s}, {s}, {i}); regexp_instr({s}, {s}); instr({s}, {s}, {i}); split({s}); sha256({s})
to_base64({u}); to_hex({u}); from_base64({s}); from_hex({s}); byte_length({s}); unicode({s})
normalize({s}); edit_distance({s}, {s}); to_code_points({s}); code_points_to_string({z})
safe_convert_bytes_to_string({u}); net.reg_domain({s}); json_query({s}, '$.a')
json_extract_scalar({s}, '$.a'); json_extract_array({s}); json_value({j})
json_value_array({s}, '$.a'); json_type({j}); int64({j}); float64({j}); bool({j}); lax_string({j})
lax_int64({j}); json_object('a', {i}); json_array({i}); json_keys({j}); {j}['a']; parse_numeric({s})
{a}[offset({i})]; {a}[safe_ordinal({i})]; array_reverse({a}); array_to_string({a}, {s}, {s})
array_first({a}); array_slice({a}, {i}, {i}); array(select {i}); range_bucket({i}, {z}); is_nan({f})
select e from p, unnest({a}) as e; trunc({f}); trunc({f}, {i}); ieee_divide({f}, {f}); log({f}, {f})
string_agg({s}); string_agg({s}, ',' order by {i}); array_agg({s} ignore nulls order by {i})
logical_and({b}); approx_top_count({s}, 3); approx_top_sum({s}, {i}, 3); hll_count.init({s})
hll_count.merge({u}); hll_count.extract({u}); any_value({s} having max {t}); ifnull({v}, {w})
percentile_cont({f}, 0.5) over (); percentile_disc({f}, 0.5) over (); current_date({s})
st_geogpoint({f}, {f}); st_distance({g}, {g}); st_x({g}); st_astext({g}); st_geogfromtext({s})
st_contains({g}, {g}); st_dwithin({g}, {g}, {f}); st_area({g}); safe_cast({s} as date)
select 1 as v from p where true qualify max({b}) over (); make_interval({i}); error({s})
""",
    "databricks": """
{x} % {y}; {v} div {w}; {v} <=> {w}; try_add({v}, {w}); try_subtract({v}, {w}); try_divide({v}, {w})
try_multiply({v}, {w}); pmod({v}, {w}); nvl2({b}, {v}, {w}); array_contains(array({v}), {w})
array_position(array({v}), {w}); array_remove(array({v}), {w}); array_append(array({v}), {w})
array_union(array({v}), array({w})); arrays_overlap(array({v}), array({w})); datediff({v}, {w})
element_at(map({v}, 1), {w}); map({v}, 1)[{w}]; map_contains_key(map({v}, 1), {w})
sequence({v}, {w}); coalesce(map('a', {v}), map('a', {w})); nanvl({v}, {w}); equal_null({v}, {w})
array_contains({a}, 'a'); array_contains({z}, 1); date_add({d}, {i}); date_sub({d}, {i})
add_months({d}, {i}); date({t}); dateadd(day, {i}, {t}); datediff(day, {t}, {t}); next_day({d}, {s})
trunc({d}, {s}); to_date({s}); date_trunc({s}, {t}); date_format({t}, {s}); month({d})
dayofweek({d}); hour({t}); second({t}); date_part('year', {d}); from_unixtime({l})
from_unixtime({l}, {s}); unix_timestamp({s}, {s}); to_timestamp({s}, 'yyyy'); try_to_timestamp({s})
to_timestamp_ntz({s}); to_utc_timestamp({t}, {s}); convert_timezone({s}, {s}, {n})
make_date({i}, {i}, {i}); unix_date({d}); unix_seconds({t}); unix_millis({t})
timestamp_seconds({l}); timestamp_millis({l}); date_from_unix_date({i})
make_timestamp({i}, 1, 1, 1, 1, {m}); make_interval({i}); make_dt_interval({i}); dayname({d})
{t} + make_interval(1); {t} + (current_timestamp - current_timestamp); {i} * interval 1 hour
contains({s}, {s}); startswith({s}, {s}); {s} ilike {s}; regexp_like({s}, {s}); {s} rlike {s}
locate({s}, {s}, {i}); levenshtein({s}, {s}); substring_index({s}, {s}, {i}); btrim({s}, {s})
split_part({s}, {s}, {i}); split({s}, ',', {i}); regexp_extract({s}, {s}, {i}); base64({u})
hex({i}); regexp_extract_all({s}, {s}); regexp_count({s}, {s}); unbase64({s}); unhex({s})
crc32({s}); bin({l}); sha2({s}, {i}); xxhash64({s}); conv({s}, {i}, {i}); format_number({f}, {i})
format_string({s}, {i}); to_char({m}, '999'); to_number({s}, '999'); space({i})
encode({s}, 'utf-8'); decode({u}, 'utf-8'); url_decode({s}); parse_url({s}, {s}); str_to_map({s})
get_json_object({s}, {s}); concat_ws({s}, {a}); json_array_length({s}); json_object_keys({s})
parse_json({s}); variant_get({j}, '$.a', 'int'); isnan({f}); isnotnull({i}); shiftleft({i}, {i})
factorial({i}); width_bucket({f}, {f}, {f}, {i}); negative({i}); floor({m}, 1); bround({f})
log2({f}); degrees({f}); int({s}); string({i}); array_size({a}); array_distinct({a})
array_sort({a}); array_max({a}); array_compact({a}); array_max(array({i})); sort_array(array({i}))
array_distinct(array({i})); array_join(array({s}), {s}); array_except({a}, {a})
array_intersect({a}, {a}); array_repeat({s}, {i}); slice({a}, {i}, {i}); flatten({a})
flatten(array({a})); element_at({a}, {i}); try_element_at({a}, {i}); get({a}, {i})
arrays_zip({a}, {z}); filter({a}, e -> {b}); forall({a}, e -> {b})
aggregate({z}, 0, (e, o) -> e + o); transform(array({s}), e -> upper(e)); map_keys({h})
map_values({h}); map_entries({h}); map({s}, {i}); map_from_arrays({a}, {z}); map_concat({h}, {h})
{h}['a']; explode({a}); to_json(array({i})); select e from p lateral view outer explode({a}) o as e
collect_list({s}); bool_and({b}); mode({s}); last({s}); try_sum({i}); try_avg({i}); skewness({f})
percentile_approx({f}, 0.5); string_agg({s}, ','); percentile({f}, array(0.5))
percentile_approx({f}, array(0.5)); regr_slope({f}, {f})
percentile_cont(0.5) within group (order by {f}); percentile_disc(0.5) within group (order by {f})
sum({i}) filter (where {b}); count(distinct {i}, {s}); raise_error({s}); try_cast({s} as date)
""",
}
_HOLE = re.compile(r"\{(\w)\}")


def queries(dialect):
    """Each query once, with its form and its tables."""
    kinds = {f"c_{key}": kind.replace("~", " ") for key, kind in _TYPES[dialect].items()}
    lookup, seen = random_sql.tables(dialect)["q"], set()
    for form in _forms(dialect, kinds.values()):
        template = form if form.startswith("select ") else f"select {form} as v from p"
        for operands in _fillings(_HOLE.findall(form), [*kinds, *_LITERALS]):
            sql = _HOLE.sub("{}", template).format(*operands)
            columns = {name: kinds.get(name) for name in re.findall(r"\bc_\w+", sql)}
            if sql not in seen and all(columns.values()):
                seen.add(sql)
                others = {"q": lookup} if re.search(r"\bq\b", sql) else {}
                yield form, sql, {"p": columns or {"c_i": kinds["c_i"]}} | others


def _forms(dialect, kinds):
    array = r"array(\1)" if dialect == "databricks" else r"[\1]"
    text = re.sub(r"ARRAY\((.*?)\)", array, _ANYWHERE + _OWN[dialect])
    yield from (form for line in text.splitlines() if line for form in line.split("; "))
    yield from _signatures(dialect)
    yield from (f"cast({{s}} as {kind})" for kind in kinds)
    for forms in random_sql.forms(dialect).values():
        yield from filter(_HOLE.search, forms)


def _signatures(dialect):
    """A call for each of our own signatures that claims to know what its operands can be."""
    for name, function in functions_of(DIALECTS[dialect]).items():
        for signature in function.signatures if name.islower() else ():
            wanted = [re.split("[/<!?*]", parameter)[0] for parameter in signature.parameters]
            if wanted and signature.result != "refused" and _USUAL.keys() >= set(wanted):
                over = " over (order by 1 + 1)" * (name in _WINDOWS)
                yield f"{name}({', '.join(f'{{{_USUAL[kind]}}}' for kind in wanted)}){over}"


def _fillings(holes, operands):
    usual = [f"c_{hole}" for hole in holes]
    for letters, choices in ("xy", operands), ("vw", [f"c_{key}" for key in _FEW]):
        if letters[0] in holes:
            for pair in itertools.product(choices, repeat=2):
                chosen = dict(zip(letters, pair, strict=True))
                yield [chosen.get(hole, f"c_{hole}") for hole in holes]
            return
    for operand in operands:
        for n, kind in enumerate(holes):
            yield [*usual[:n], operand, *usual[n + 1 :]]
            yield [operand if hole == kind else f"c_{hole}" for hole in holes]
