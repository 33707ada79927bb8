"""Expand `dbt_utils.star` and `union_relations` again from predicted columns.

dbt fills them from the warehouse, which lacks the change.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.jinja import Call, Code, read
from cost_pipeline.manifest.project import Node
from cost_pipeline.sql.dialects import DIALECTS, Dialect
from cost_pipeline.sql.shapes import Field

# Jinja allows these as the names of arguments, and Python does not.
_KEYWORDS = {"from": "from_", "except": "except_"}


@dataclass(frozen=True)
class _Parent:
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
    listers, code = comparison.sources.macros_with("columns", node), read(node.raw_code)
    if not (listers and EXPANDED_MACROS.issuperset(listers)) or "columns" in code.traits:
        return None
    calls = sum(call.name in _EXPANDERS for call in code.calls)
    for is_incremental in (True, False):
        template = comparison.statements.template(node).in_form(is_incremental)
        tags = (part for part in template.parts if isinstance(part, Code))
        found = [(tag, tag.call) for tag in tags if tag.call and tag.call.name in _EXPANDERS]
        try:
            outputs = {tag: _expanded(comparison, side, node, call) for tag, call in found}
        except (ValueError, TypeError, AttributeError, RecursionError):
            return None
        if len(found) == calls and (predicted := template.with_outputs(sql, outputs)):
            return predicted
    return None


def _expanded(comparison: Comparison, side: Side, node: Node, call: Call) -> str:
    variables, statements = read(node.raw_code).set_once, comparison.statements

    def evaluate(code: Code) -> Any:
        if code.variable in variables:
            return variables[code.variable].value(evaluate)
        reference = code.reference
        parent = statements.referenced(node, reference) if reference else None
        name = statements.names(node)(reference) if reference else None
        if not (parent and name) or (shape := comparison.shapes.of(side, parent.unique_id)).is_open:
            raise ValueError("its columns are not known")
        return _Parent(name, shape.columns)

    if not call.is_whole:
        raise ValueError("its arguments are computed")
    arguments = [code.value(evaluate) for code in call.arguments]
    keywords = {
        _KEYWORDS.get(key, key): code.value(evaluate) for key, code in call.keywords.items()
    }
    return _EXPANDERS[call.name](DIALECTS[comparison.dialect], *arguments, **keywords)


def _keys(names: Sequence[str]) -> set[str]:
    return {name.lower() for name in names}
