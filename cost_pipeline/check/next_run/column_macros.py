"""Expand `dbt_utils.star` and `union_relations` again from predicted columns.

dbt fills them from the warehouse, which lacks the change.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.jinja import traits_in
from cost_pipeline.manifest.project import Node
from cost_pipeline.manifest.template import expressions_in, statements_in, with_new_output
from cost_pipeline.sql.dialects import DIALECTS, Dialect
from cost_pipeline.sql.shapes import Field

_CONSTANTS = {"true": True, "false": False, "none": None}
_SET = re.compile(r"\{%[-+]?\s*set\s+(\w+)\s*=(.*?)[-+]?%\}")


class _Parent(NamedTuple):
    name: str
    """As SQL spells it."""
    columns: Sequence[Field]


def _star(
    dialect: Dialect,
    from_: _Parent,
    relation_alias: str = "",
    except_: Sequence[str] = (),
    prefix: str = "",
    suffix: str = "",
    quote_identifiers: bool = True,
) -> str:
    table, left_out = f"{relation_alias}." if relation_alias else "", _keys(except_)
    spell = dialect.quoted if quote_identifiers else str
    return ", ".join(
        f"{table}{spell(c.name)} as {spell(f'{prefix}{c.name}{suffix}')}"
        for c in from_.columns
        if c.key not in left_out
    )


def _union_relations(
    dialect: Dialect,
    relations: Sequence[_Parent],
    column_override: Mapping[str, str] | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    source_column_name: str | None = "_dbt_source_relation",
    where: str | None = None,
) -> str:
    """Each column has the type that it has in the first relation that holds it."""
    # Loaded only now, because it needs sqlglot.
    from cost_pipeline.sql.type_names import spell_type

    firsts: dict[str, Field] = {}
    for column in (column for relation in relations for column in relation.columns):
        if column.key not in _keys(exclude) and (not include or column.key in _keys(include)):
            firsts.setdefault(column.key, column)

    def branch(relation: _Parent) -> str:
        own = {column.key: column for column in relation.columns}
        items = [f"'{relation.name}' as {source_column_name}"] if source_column_name else []
        for key, first in firsts.items():
            value = dialect.quoted(own[key].name) if key in own else "null"
            kind = (column_override or {}).get(first.name) or spell_type(first.type, dialect.name)
            value = f"cast({value} as {kind})" if kind else value
            items.append(f"{value} as {dialect.quoted(first.name)}")
        condition = f" where {where}\n" if where else ""
        return f"(select {', '.join(items)} from {relation.name}{condition})"

    return " union all ".join(map(branch, relations))


_EXPANDERS: dict[str, Callable[..., str]] = {
    "dbt_utils.star": _star,
    "dbt_utils.union_relations": _union_relations,
}
EXPANDED_MACROS = frozenset(f"macro.{name}" for name in _EXPANDERS)


def with_predicted_columns(comparison: Comparison, side: Side, node: Node, sql: str) -> str | None:
    """None if the node lists live columns in any other way, or if a call cannot be read."""
    listers = comparison.sources.macros_with("columns", node)
    if not (listers and EXPANDED_MACROS.issuperset(listers)) or "columns" in traits_in(
        node.raw_code
    ):
        return None
    calls = [code for code in expressions_in(node.raw_code) if code.startswith(tuple(_EXPANDERS))]
    try:
        outputs = {call: _expanded(comparison, side, node, call) for call in calls}
    except (SyntaxError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    names, count = comparison.statements.names(node), sum(map(node.raw_code.count, _EXPANDERS))
    return with_new_output(node.raw_code, sql, names, outputs, count)


def _expanded(comparison: Comparison, side: Side, node: Node, code: str) -> str:
    variables = _set_once(node.raw_code)

    def value(part: ast.expr) -> Any:
        if isinstance(part, ast.List | ast.Tuple):
            return [value(element) for element in part.elts]
        if isinstance(part, ast.Name):
            word = part.id
            return _CONSTANTS[word] if word in _CONSTANTS else value(_parsed(variables[word]))
        if not isinstance(part, ast.Call):
            return ast.literal_eval(part)
        parent = comparison.statements.parent_called(node, ast.unparse(part))
        name = comparison.statements.names(node)(ast.unparse(part))
        if not (parent and name) or (shape := comparison.tables.of(side, parent.unique_id)).is_open:
            raise ValueError("its columns are not known")
        return _Parent(name, shape.columns)

    call = _parsed(code)
    if not isinstance(call, ast.Call):
        raise ValueError("its output is processed further")
    keywords = {str(keyword.arg): value(keyword.value) for keyword in call.keywords}
    expander = _EXPANDERS[ast.unparse(call.func)]
    return expander(DIALECTS[comparison.dialect], *map(value, call.args), **keywords)


def _parsed(code: str) -> ast.expr:
    """Jinja's calls are Python's, but for two keywords."""
    return ast.parse(
        re.sub(r"\b(from|except)\s*=", r"\1_=", " ".join(code.split())), mode="eval"
    ).body


def _set_once(raw: str) -> dict[str, str]:
    """The code of each variable that no other statement names, and so could alter."""
    statements = statements_in(raw)
    words = re.findall(r"\w+", re.sub(r"""'[^']*'|"[^"]*\"""", "", " ".join(statements)))
    found = filter(None, map(_SET.fullmatch, statements))
    return {m[1]: m[2] for m in found if words.count(m[1]) == 1 and f"{m[1]}." not in raw}


def _keys(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names}
