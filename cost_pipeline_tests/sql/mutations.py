"""Small edits to any part of a statement, made on sqlglot's tree so that none is left out."""

import contextlib
import random
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

_ALIKE = (
    (exp.Add, exp.Sub, exp.Mul),
    (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ),
    (exp.And, exp.Or),
    (exp.Union, exp.Intersect, exp.Except),
    (exp.Min, exp.Max, exp.Sum),
    (exp.RowNumber, exp.Rank),
    (exp.Cast, exp.TryCast),
    (exp.Rollup, exp.Cube),
)
_WORDS = {"side": ("LEFT", "RIGHT", "FULL"), "start_side": ("FOLLOWING",), "kind": ("RANGE",)}


@dataclass(frozen=True)
class Mutant:
    sql: str
    edit: str
    """The kind of edit, the node's class and its argument: `drop Join.kind`."""


def mutants(sql, dialect, rng: random.Random, count):
    """Up to `count` statements that sqlglot reads as other than `sql`."""
    original = sqlglot.parse_one(sql, dialect)
    places = [
        (position, key)
        for position, node in enumerate(original.dfs())
        for key, value in node.args.items()
        if value is not None and value != [] and key != "is_string"
    ]
    seen = {original.sql(dialect)}
    for position, key in rng.choices(places, k=count):
        tree = original.copy()
        nodes = list(tree.dfs())
        name = f"{type(nodes[position]).__name__}.{key}"
        with contextlib.suppress(SqlglotError, AttributeError, TypeError, LookupError, ValueError):
            how = _edit(nodes[position], key, nodes, rng)
            text = tree.sql(dialect, copy=False)
            if text not in seen and sqlglot.parse_one(text, dialect) != original:
                seen.add(text)
                yield Mutant(text, f"{how} {name}")


def _edit(node, key, nodes, rng):
    value, roll = node.args[key], rng.random()
    alike = next((kinds for kinds in _ALIKE if type(node) in kinds), None)
    if alike and node.parent and roll < 0.3:
        node.replace(rng.choice(alike)(**node.args))
        return "operator"
    if isinstance(value, bool):
        node.set(key, not value)
        return "flip"
    if isinstance(value, str) and key in _WORDS and roll < 0.6:
        node.set(key, rng.choice(_WORDS[key]))
        return "word"
    if isinstance(value, str) and key == "this":
        node.set(key, str(int(value) + 1) if value.isdigit() else value.swapcase())
        return "recase"
    if isinstance(value, list) and len(value) > 1:
        first, second = rng.sample(range(len(value)), 2)
        value[first], value[second] = value[second], value[first]
        node.set(key, value[: -1 if roll < 0.3 else None])
        return "reorder"
    if isinstance(node, exp.Binary) and roll < 0.5:
        left, right = node.this, node.expression
        node.set("this", right)
        node.set("expression", left)
        return "swap"
    if isinstance(value, exp.Expr) and roll < 0.75:
        node.set(key, rng.choice([n for n in nodes if type(n) is type(value)]).copy())
        return "copy"
    if key == "this" and node.parent and isinstance(value, exp.Expr):
        node.replace(value)
        return "unwrap"
    node.set(key, None)
    return "drop"
