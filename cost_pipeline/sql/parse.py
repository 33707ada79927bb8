"""Parse SQL with sqlglot, and say what went wrong without quoting it."""

import itertools
import logging
import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

MAX_NESTING = 500

# sqlglot logs the text of statements that it does not understand.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


class SqlError(Exception):
    """The SQL is not one statement that can be analysed. The message holds none of its text."""


def parse_tree(sql: str, dialect: str) -> exp.Expr:
    if sql.count("(") + sql.count("[") > MAX_NESTING and _depth(sql) > MAX_NESTING:
        # The compiled parser has no recursion guard.
        raise SqlError(f"it nests more than {MAX_NESTING} brackets deep")
    try:
        parsed = sqlglot.parse(sql, read=dialect)
    except ParseError as error:
        line = error.errors[0].get("line") if error.errors else None
        raise SqlError(f"it does not parse as {dialect} SQL near line {line}") from None
    except (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
        raise SqlError(f"it does not parse as {dialect} SQL") from None
    statements = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if len(statements) != 1:
        raise SqlError(f"it holds {len(statements)} statements, not one")
    return statements[0]


def _depth(sql: str) -> int:
    steps = (1 if bracket in "([" else -1 for bracket in re.findall(r"[][()]", sql))
    return max(itertools.accumulate(steps))
