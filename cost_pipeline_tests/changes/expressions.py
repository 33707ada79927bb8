"""Random expressions and conditions over the columns that a step can see."""

from dataclasses import dataclass

from cost_pipeline_tests.changes.sandbox import Unfit, literal
from cost_pipeline_tests.changes.shapes import DAY, KEY, TIME
from cost_pipeline_tests.changes.sources import WORDS

NUMBERS = ("int", "decimal")
SCALARS = (*NUMBERS, "text", "date", "timestamp")
_NAME_PARTS = (
    ("net", "gross", "base", "peak", "main", "next", "own", "raw", "top", "low", "mid", "paid"),
    ("score", "label", "total", "band", "mark", "level", "share", "code", "tier", "rate", "size"),
)


@dataclass
class Column:
    name: str
    sql: str
    kind: str
    values: list


def pick(rng, options):
    options = list(options)
    if not options:
        raise Unfit
    return rng.choice(options)


def weighted(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def some(rng, options, least=1, most=None):
    """A random part of `options`, in their order."""
    if len(options) < least:
        raise Unfit
    count = rng.randint(least, min(most or len(options), len(options)))
    return [options[place] for place in sorted(rng.sample(range(len(options)), count))]


def new_name(rng):
    return "_".join(map(rng.choice, _NAME_PARTS)) + str(rng.randrange(100))


def columns_of(table, side="a", shared=()):
    """The columns besides the key and the load time. Those in `shared` must be qualified."""
    return [
        Column(name, f"@{'!' * (name in shared)}{side}.{name}", table.kind(name), values)
        for name in table.types
        if name not in (KEY, TIME)
        for values in [[value for value in table.values(name) if value is not None]]
        if len(set(map(repr, values))) > 1
    ]


def of_kind(rng, columns, *kinds):
    return pick(rng, (column for column in columns if column.kind in kinds))


def condition(rng, columns):
    """A condition that most rows meet, and some do not."""
    column = of_kind(rng, columns, *SCALARS, "bool")
    sql, ordered = column.sql, sorted(column.values)
    low, high = ordered[len(ordered) // 5], ordered[-1 - len(ordered) // 6]
    if column.kind == "bool":
        return f"({sql} or @!a.{KEY} % 3 > 0)"
    if column.kind == "text":
        word = literal(rng.choice(ordered))
        return rng.choice((f"{sql} <> {word}", f"{sql} not in ({word}, 'Other')"))
    if column.kind in NUMBERS:
        return rng.choice((f"{sql} > {low}", f"{sql} < {high}", f"{sql} between {low} and {high}"))
    return f"{sql} > {column.kind} '{low}'"


def constant(rng, case):
    number = rng.randint(2, 9)
    if rng.random() > 0.4:
        return str(number)
    name = f"{case.name}_factor{rng.randrange(2)}"
    case.variables.setdefault(name, number)
    return f"{{{{ var('{name}') }}}}"


def same_kind(rng, case, column):
    """Another value of the column's kind, computed from it."""
    sql, number = column.sql, constant(rng, case) if column.kind in NUMBERS else rng.randint(2, 9)
    if column.kind in NUMBERS:
        forms = (f"{sql} * {number}", f"{sql} + {number}", f"coalesce({sql}, 0) - {number}")
    elif column.kind == "text":
        word = rng.choice(WORDS)
        forms = (f"{sql} || '-{word}'", f"concat('{word}', {sql})", f"reverse({sql})")
    elif column.kind == "date":
        forms = (f"{sql} + {number}",)
    elif column.kind == "timestamp":
        forms = (f"{sql} + interval {number} day",)
    elif column.kind == "bool":
        forms = (f"not {sql}",)
    else:
        raise Unfit
    return rng.choice(forms)


def scalar(rng, case, columns):
    """An expression over one row."""
    column = pick(rng, columns)
    sql = column.sql
    if column.kind == "struct":
        return f"{sql}.{rng.choice(list(column.values[0]))}"
    other = pick(rng, columns)
    forms = {"same": 4, "mixed": 3, "case": 1.5, "macro": 2.5, "struct": 1, "converted": 2}
    match weighted(rng, forms), column.kind:
        case "mixed", "int" | "decimal":
            second = of_kind(rng, columns, *NUMBERS).sql
            return rng.choice((f"{sql} + {second}", f"greatest({sql}, {second} * 2)"))
        case "mixed", "text":
            return f"concat_ws('/', {sql}, {of_kind(rng, columns, 'text', 'int').sql})"
        case "case", _:
            otherwise = same_kind(rng, case, column)
            return f"case when {condition(rng, columns)} then {sql} else {otherwise} end"
        case "macro", _:
            name = f"{case.name}_{new_name(rng)}"
            argument = Column("value", "{{ value }}", column.kind, [])
            case.macros[name] = f"({same_kind(rng, case, argument)})"
            return f"{{{{ {name}('{sql}') }}}}"
        case "struct", _ if other.kind != "struct":
            first, second = new_name(rng), new_name(rng)
            packed = f"struct_pack({first} := {sql}, {second} := {other.sql})"
            return rng.choice((packed, f"{{'{first}': {sql}, '{second}': {other.sql} }}"))
        case "converted", "int" | "decimal":
            casts = [f"cast[{sql}|{to}]" for to in ("bigint", "decimal(18,2)", "varchar", "double")]
            return rng.choice((*casts, f"round({sql} / 7, 2)", f"({condition(rng, [column])})"))
        case "converted", "text":
            return rng.choice((f"length({sql})", f"upper({sql})", f"coalesce({sql}, 'None')"))
        case "converted", "date" | "timestamp":
            days = f"date_diff('day', date '2025-01-01', {sql})"
            return rng.choice((days, f"cast[{sql}|date]", f"strftime({sql}, '%Y-%m-%d')"))
    return same_kind(rng, case, column)


def window(rng, columns):
    """Partitions stay within a day, so that new rows never alter old ones."""
    number, any_column = of_kind(rng, columns, *NUMBERS).sql, of_kind(rng, columns, *SCALARS).sql
    within = f"partition by {DAY}"
    if rng.random() < 0.4:
        within += f", {of_kind(rng, columns, 'text', 'bool').sql}"
    return rng.choice(
        (
            f"sum({number}) over ({within})",
            f"sum({number}) over ({within} order by @!a.{KEY})",
            f"row_number() over ({within} order by {any_column}, @!a.{KEY})",
            f"lag({any_column}) over ({within} order by @!a.{KEY})",
        )
    )


def aggregate(rng, columns):
    column = of_kind(rng, columns, *SCALARS)
    forms = [f"max({column.sql})", f"min({column.sql})", f"count(distinct {column.sql})"]
    if column.kind in NUMBERS:
        forms += [f"sum({column.sql})"] * 3
        forms.append(f"sum({column.sql}) filter (where {condition(rng, columns)})")
    return rng.choice([*forms, "count(*)"])


def lookup(rng, relation, table):
    """A correlated subquery that gives one value."""
    column = of_kind(rng, columns_of(table), *SCALARS)
    name = rng.choice((column.name, f"sub.{column.name}"))
    return f"(select max({name}) from <<{relation}>> as sub where sub.{KEY} = @outer.{KEY})"


def membership(rng, relation, table):
    """A condition on a subquery."""
    wanted = condition(rng, columns_of(table)).replace("@!a.", "sub.")
    wanted = wanted.replace("@a.", rng.choice(("", "sub.")))
    rows = f"from <<{relation}>> as sub where {wanted}"
    listed = f"@!a.{KEY} in (select sub.{KEY} {rows})"
    return rng.choice((listed, f"exists (select 1 {rows} and sub.{KEY} = @outer.{KEY})"))
