"""Statements that between them use each dialect's syntax, over the tables `t` and `u`."""

TABLES = {
    "t": {"id": "int", "n": "int", "m": "int", "s": "text", "j": "json", "xs": "array<int>"},
    "u": {"id": "int", "n": "int", "k": "text", "d": "date"},
}


def _statements(text):
    return [" ".join(statement.split()) for statement in text.split(";")]


_ANYWHERE = """
select id, n + m * 2 as a, (n - m) * id as b, n - (m - id) as c, -n as d from t
  where n > 1 or m < 2;
select case when n > 1 then 'Hi' when m = 2 then s else 'lo' end as a,
  case n when 1 then m when 2 then id end as b, coalesce(n, m, 0) as c, nullif(n, m) as d from t;
select id from t where not n between 1 and m and s not in ('a', 'B') and (s like 'a%' or m is null);
select id from t where not (n <= m or n is not distinct from id) and not s = 'a';
select t.id, t.n as a, u.n as b from t left join u on t.id = u.id and u.n > 1 where t.m > 0;
select a.id, b.n, c.k from t as a join t as b on a.id = b.m right join u as c on c.n = a.n;
select id, t.id as a, u.id as b, n from t full outer join u using (id, n);
select x.one, 1 as two, u.n from (select id, 1 as one from t) as x right join u on x.id = u.id;
select a.id, b.n, c.n as o from t as a left join (u as b join t as c on b.id = c.m) on a.n = b.n;
select t.id, u.k from t cross join u where t.n = u.n and t.m <> u.id;
select s, n, sum(m) as a, count(distinct id) as b, count(*) as c from t group by 1, 2
  having max(id) > 1;
select n, m, sum(id) as a from t group by rollup (n, m);
select n, m, count(*) as c from t group by grouping sets ((n), (n, m), ());
select distinct n, m + 1 as a, n * m as b from t;
select count(*) as c from (select distinct n, m from t) as x;
select id, sum(n) over (partition by m order by id, n, m rows between 1 preceding and current row)
  as a, rank() over (order by n desc nulls last) as b, min(n) over (partition by s) as c from t;
select id, sum(n) over w2 as a, max(m) over w1 as b from t
  window w1 as (partition by s), w2 as (w1 order by id);
select id, (select sum(i.n) from t as i where i.id <= o.id) as a from t as o;
select id from t as o where exists (select 1 from t as i where i.n > o.n and i.m = o.m);
select id from t where n in (select n from u where id > 1) and m not in (select id from u);
select id, 'net' as k, n as v from t union all select id, 'gross', m from t;
select n, m from t union all select m, n from t union all select n, id from u;
select n, id from t union distinct select n, id from u;
select * from (select n from t except distinct select n from u) as x;
with a as (select id, n from t where n > 0), b as (select id, n + 1 as n from a where id > 1)
  select a.n, b.n as m from a join b on a.id = b.id;
select n, m from t order by n desc, m limit 3 offset 1;
select * from (select n, m from t order by n, m limit 4) as x where m > 1;
with recursive r as (select 1 as i union all select i + 1 from r where i < 4) select i from r;
select cast(n as decimal(10, 2)) / 3 as a, cast(s as varchar(1)) as b, s || 'X' || s as c from t;
select extract(month from d) as a, d + interval '1' day as b, date '2026-01-02' > d as c from u
"""
_OWN = {
    "duckdb": r"""
select j ->> '$.userId' as a, j -> 'Tag' as b, regexp_replace(s, '\w', 'Z', 'g') as c from t;
select to_json({'userId': n, 'b': m}) as a, xs[1] as b, xs[1:2] as c, [n, m] as d from t;
select list_transform(xs, lambda x: x * n) as a, [x + m for x in xs if x > 1] as b from t;
select array(select n from u order by n desc, id) as a;
select list(n) as a, string_agg(s, ',' order by s desc) as b from (select * from t order by n) as x;
select sum(n) filter (where m > 1) as a, list(distinct m order by m) as b from t;
select id, last_value(n ignore nulls) over (order by id, n, m) as a,
  sum(n) over (order by m range between 1 preceding and 1 following exclude ties) as b from t;
select n, m from t qualify row_number() over (partition by n order by m desc) = 1;
select distinct on (n) n, m from t order by n, m desc;
select * exclude (j, xs) replace (n + m as n) from t;
select n, m, count(*) as c from t group by all order by all limit 3;
select id, n from t union all by name select id as n, k from u;
select n from t union all select n from u intersect all select m from t;
select t.id from t semi join u on t.n = u.n anti join u as v on v.id = t.m;
select t.id, u.n from t asof left join (select distinct n from u) as u on t.n >= u.n;
select * from (select id, n, m from t) as x natural join u;
select id, x, p from t, unnest(xs) with ordinality as e(x, p);
select id, unnest(xs) as x from t;
select t.id, x.a from t left join lateral (select max(n) as a from t as i where
  i.m < t.m) as x on true;
select * from (select id, n, m from t) as x unpivot include nulls (v for k in (n as 'N', m));
select * from (select s, n, m from t) as x pivot (sum(n) for s in ('a' as p, 'B' as q));
select * from (values (1, 2), (2, 1), (3, 3)) as v(a, b) where a > 1;
select try_cast(s as int) as a, try_cast(n * 100 as tinyint) as b, n // 2 as c, n % 2 as d from t;
select id from t where not n = any (select n from u) or m > all (select id from u);
select max(columns('^[nm]$')) from t;
select if(n > m, n, m) as a, s ilike 'A!%' escape '!' as b, trim(leading 'a' from s) as c from t
""",
    "bigquery": r"""
select json_value(j, '$.userId') as a, j.userId.Name as b, regexp_contains(s, r'\d') as c from t;
select xs[safe_offset(0)] as a, xs[ordinal(1)] as b, struct(n as userId, m) as c, b'Ab' as d from t;
select array(select as struct x from unnest(xs) as x with offset as o order by o desc) as a from t;
select array_agg(distinct n ignore nulls order by n desc limit 2) as a,
  any_value(s having max m) as b from t;
select date_trunc(d, week(monday)) as a, safe.parse_date('%Y', k) as b, shop.Fee(n) as c,
  cast(d as string format 'YYYY') as e, safe_cast(k as numeric(5, 2)) as f from u;
select id, n from t full union all by name select id, k from u;
select id, n from t left union all by name on (id, n) select id, k from u;
select * from t unpivot include nulls ((a, b) for k in ((n, m) as 'One', (m, n) as 'Two'));
select id from `db.raw.Events` for system_time as of current_timestamp()
  tablesample system (5 percent);
select id, x from t left join unnest(xs) as x qualify rank() over (partition by id order by x) = 1
""",
    "databricks": r"""
select id, p, x from t lateral view outer posexplode(xs) e as p, x;
select s:userId.Name::int as a, named_struct('userId', n) as b, map('K', n)['K'] as c from t;
select transform(xs, (x, i) -> x + i) as a, s rlike '\\d' as b, first(n, true) over () as c from t;
select n, m, count(*) as c from t group by n, m with rollup;
select t.id from t version as of 3 left anti join u on t.n <=> u.n distribute by id sort by m;
select dateadd(month, 1, d) as a, from_json(k, 'userId int') as b, cast(k as char(3)) as c from u;
select * except (j) from t tablesample (10 percent) repeatable (1)
""",
    "postgres": r"""
select "Amount", amount from (select n as amount, m as "Amount" from t) as x;
select j #>> '{A,b}' as a, s ~* 'A' as b, s collate "C" as c, n::numeric(3, 1) as d from only t;
select percentile_cont(0.5) within group (order by n desc) as a from t;
select n from t order by n fetch first 2 rows with ties;
select d::timestamp(0) at time zone 'UTC' as a, n between symmetric 1 and id as b from u for update
""",
    "snowflake": r"""
select j:userId[0].Name::string as a, f.value as b from t, lateral
  flatten(input => j, outer => true) as f;
select * ilike '%N%' from t at (offset => -60) sample (10);
select * from (select s, n from t) as x pivot (sum(n) for s in ('a', 'B') default on null (0));
select t.id from t asof join u match_condition (t.n >= u.n) on t.id = u.id
""",
}
STATEMENTS = {name: _statements(_ANYWHERE) + _statements(own) for name, own in _OWN.items()}
STATEMENTS["snowflake"] = [sql for sql in STATEMENTS["snowflake"] if " window " not in sql]
