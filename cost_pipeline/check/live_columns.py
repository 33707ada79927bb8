"""Expand `dbt_utils.star` again. dbt fills it from the warehouse, which lacks the change."""

import ast
import re

from cost_pipeline.check.comparison import Comparison
from cost_pipeline.manifest.jinja import traits_in
from cost_pipeline.manifest.project import Node
from cost_pipeline.manifest.template import expressions_in, with_new_output

_STAR = "dbt_utils.star"
STAR_MACRO = f"macro.{_STAR}"
_PARAMETERS = ("from_", "relation_alias", "except_", "prefix", "suffix", "quote_identifiers")


def with_predicted_stars(comparison: Comparison, node: Node, sql: str) -> str | None:
    """None if the node lists live columns in any other way, or if a call cannot be placed."""
    listers = comparison.sources.macros_with("columns", node)
    if listers != [STAR_MACRO] or "columns" in traits_in(node.raw_code):
        return None
    outputs = {}
    for call in expressions_in(node.raw_code):
        if call.startswith(_STAR):
            if (output := _expanded(comparison, node, call)) is None:
                return None
            outputs[call] = output
    names = comparison.statements.names(node)
    return with_new_output(node.raw_code, sql, names, outputs, node.raw_code.count(_STAR))


def _expanded(comparison: Comparison, node: Node, code: str) -> str | None:
    try:
        # Jinja's calls are Python's, but for its keywords and its constants.
        python = re.sub(r"\b(from|except)\s*=", r"\1_=", " ".join(code.split()))
        python = re.sub(r"=\s*(true|false|none)\b", lambda word: word[0].title(), python)
        call = ast.parse(python, mode="eval").body
        if not isinstance(call, ast.Call) or ast.unparse(call.func) != _STAR:
            return None
        given = dict(zip(_PARAMETERS, call.args, strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        parent = comparison.statements.parent_called(node, ast.unparse(given.pop("from_")))
        options = {name: ast.literal_eval(value) for name, value in given.items()}
        left_out = {name.lower() for name in options.get("except_") or ()}
    except (SyntaxError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    shape = comparison.tables.of("head", parent.unique_id) if parent else None
    if shape is None or shape.is_open:
        return None
    quote = "`" if comparison.dialect in ("bigquery", "databricks") else '"'
    table = f"{options['relation_alias']}." if options.get("relation_alias") else ""
    prefix, suffix = options.get("prefix", ""), options.get("suffix", "")
    return ", ".join(
        f"{table}{quote}{c.name}{quote} as {quote}{prefix}{c.name}{suffix}{quote}"
        for c in shape.columns
        if c.key not in left_out
    )
