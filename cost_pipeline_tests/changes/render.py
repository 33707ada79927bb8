"""Spell a node's steps as the Jinja and SQL of a dbt model."""

import re

from cost_pipeline_tests.changes.shapes import PREVIOUS, Item
from cost_pipeline_tests.changes.sources import SOURCES

_KEYWORDS = re.compile(
    r"\b(select|from|where|with|as|and|or|not|in|is|null|case|when|then|else|end|join|left|inner"
    r"|outer|on|using|group|by|order|partition|over|qualify|union|all|distinct|cast|exists|sum"
    r"|min|max|count|coalesce|exclude|between)\b(?![^{]*[}%]})"
)


def relation_call(case, node, name):
    if name in SOURCES:
        return f"source('raw', '{name}')"
    return f"ref('{name}', v=1)" if node.pinned and name in case.latest else f"ref('{name}')"


def macro_file(case):
    return "".join(
        f"{{% macro {name}(value) %}}{body}{{% endmacro %}}\n" for name, body in case.macros.items()
    )


def fragment(sql, style, *, joined=False):
    """Spell the column and cast marks of a piece of SQL."""

    def column(mark):
        forced, side, name = mark.groups()
        name = f'"{name}"' if style.quoted else name
        bare = not style.qualified and not (forced and joined)
        return name if bare else f"{style.aliases[side == 'b']}.{name}"

    sql = re.sub(r"@(!?)([ab])\.(\w+)", column, sql)
    spelling = r"(\1)::\2" if style.colon_casts else r"cast(\1 as \2)"
    while "cast[" in sql:
        sql = re.sub(r"cast\[([^\[\]]*)\|([^\[\]|]*)\]", spelling, sql)
    return sql


def query_text(case, node):
    style, ctes = node.style, {}

    def relation(name):
        call = f"{{{{ {relation_call(case, node, name)} }}}}"
        if not style.imports:
            return call
        ctes[f"{name}_rows"] = f"select * from {call}"
        return f"{name}_rows"

    sql = previous = ""
    for number, step in enumerate(node.steps):
        if number and style.nested:
            previous = f"(\n{sql}\n)"
        elif number:
            previous = f"{style.cte}_{number}"
            ctes[previous] = sql
        sql = _select(step, style, previous, relation)
        if step.union:
            sql += f"\n{step.operator}\n{_select(step.union, style, previous, relation)}"
    if style.final_select:
        ctes["final"], sql = sql, "select * from final"
    if ctes:
        listed = ",\n".join(f"{name} as (\n{body}\n)" for name, body in ctes.items())
        sql = f"with {listed}\n{sql}"
    if style.upper:
        sql = _KEYWORDS.sub(lambda word: word[0].upper(), sql)
    if style.one_line:
        sql = re.sub(r"\s*\n\s*", " ", sql)
    return f"{style.comment}\n{sql}\n"


def _select(step, style, previous, relation):
    left, right = style.aliases
    source = previous if step.source == PREVIOUS else relation(step.source)
    items = ",\n    ".join(_item(item, step, style) for item in step.items)
    lines = [f"select {'distinct ' * step.distinct}{items}", f"from {source} as {left}"]
    if join := step.join:
        sides = [f"{left}.{join.key}", f"{right}.{join.key}"]
        equal = " = ".join(reversed(sides) if style.flipped_joins else sides)
        words = {"left": ("left join", "left outer join"), "inner": ("join", "inner join")}
        condition = f"using ({join.key})" if join.using else f"on {equal}"
        if join.also:
            condition = f"on {equal} and {join.also}"
        keyword = words[join.kind][style.long_joins]
        lines.append(f"{keyword} {relation(join.relation)} as {right} {condition}")
    if step.where:
        parts = [f"({part})" if style.parentheses else part for part in step.where]
        lines.append("where " + "\n  and ".join(parts))
    if step.new_rows:
        keyword = "and" if step.where else "where"
        lines.append(f"{{% if is_incremental() %}}\n{keyword} {step.new_rows}\n{{% endif %}}")
    if step.group:
        lines.append(f"group by {', '.join(_grouping(step, style))}")
    clauses = {"having": step.having, "qualify": step.qualify, "order by": step.order}
    lines += [f"{keyword} {sql}" for keyword, sql in clauses.items() if sql]
    sql = fragment("\n".join(lines), style, joined=bool(step.join))
    return re.sub(r"<<(\w+)>>", lambda mark: relation(mark[1]), sql.replace("@outer.", f"{left}."))


def _grouping(step, style):
    shown = {item.sql: place for place, item in enumerate(step.items, 1) if item.grouped}
    if style.group_by == "all" and shown.keys() == set(step.group):
        return ["all"]
    if style.group_by == "position":
        return [str(shown.get(sql, sql)) for sql in step.group]
    return step.group


def _item(item, step, style):
    if isinstance(item, Item):
        passed_on = re.fullmatch(rf"@!?[ab]\.{item.name}", item.sql)
        name = f'"{item.name}"' if style.quoted else item.name
        return item.sql if passed_on else f"{item.sql} as {name}"
    sql = f"{style.aliases[item.side == 'b']}.*" if step.join or style.qualified else "*"
    modifiers = {
        "exclude": item.exclude,
        "replace": [f"{new.sql} as {new.name}" for new in item.replace],
        "rename": [f"{old} as {new}" for old, new in item.rename],
    }
    return sql + "".join(f" {word} ({', '.join(of)})" for word, of in modifiers.items() if of)
