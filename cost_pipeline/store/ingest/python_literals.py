"""Reads the structs and arrays that pandas' `to_csv` writes as Python literals, not as JSON."""

import ast
import json
import re

from duckdb.sqltypes import VARCHAR

from cost_pipeline.store.database import Connection

_FUNCTION = "literal_as_json"
_STRING_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<=\})\s+(?=\{)""")
"""NumPy puts no comma between an array's items."""


def as_json(connection: Connection, text: str) -> str:
    """SQL for `text`, rewritten where it is such a literal."""
    known = connection.execute("from duckdb_functions() where function_name = ?", [_FUNCTION])
    if not known.fetchall():
        connection.create_function(_FUNCTION, _rewritten, [VARCHAR], VARCHAR)
    return f"if(regexp_matches({text}, '^\\[?\\{{'''), {_FUNCTION}({text}), {text})"


def _rewritten(text: str) -> str:
    """What is no literal stays as it is, for the load to refuse."""
    try:
        tree = ast.parse(_STRING_OR_GAP.sub(lambda found: found[1] or ",", text), mode="eval")
        return json.dumps(ast.literal_eval(_WithoutCalls().visit(tree)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


class _WithoutCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        """`Decimal('1.5')` and `array([...])` stand for their argument. No nested time is kept."""
        self.generic_visit(node)
        return node.args[0] if len(node.args) == 1 else ast.Constant(None)
