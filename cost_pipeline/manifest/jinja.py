"""What a piece of Jinja depends on, read from its text."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cost_pipeline.manifest.project import Macro, Node

ANY_VAR = "*"
"""Stands for a var whose name is computed."""

AMBIENT = frozenset({"volatile", "target", "env"})
"""The traits that come from when and where dbt ran, and not from the commit."""

# Trait -> (words that make a search worthwhile, the search).
_TRAITS = {
    "volatile": (
        ("run_started_at", "invocation_id", "modules.datetime", "thread_id", "dbt_version"),
        r"\b(run_started_at|invocation_id|modules\.datetime|thread_id|dbt_version)\b",
    ),
    "target": (("target.", "target["), r"\btarget(\.(?!type\b)\w+|\[)"),
    "env": (("env_var",), r"\benv_var\s*\("),
    "columns": (("get_columns_in_",), r"\bget_columns_in_(relation|query|table)\s*\("),
    "query": (
        ("run_query", "statement", "get_relation"),
        r"\b(run_query|statement|get_relation)\s*\(",
    ),
    "incremental": (("is_incremental",), r"\bis_incremental\s*\("),
}
_VAR = re.compile(r"""\bvar\s*\(\s*(?:name\s*=\s*)?(?:(["'])([^"']+)\1\s*[,)])?""")
_STRING = re.compile("|".join(rf"(?<!\\){q}(?:[^{q}\\]|\\.)*+{q}" for q in "'\""), re.DOTALL)
_PUNCTUATION = re.compile(_STRING.pattern + r"|[][(){},]", re.DOTALL)


def _braces(depth: int) -> str:
    inner = f"|{_braces(depth - 1)}" if depth else ""
    return rf"""\{{(?:[^{{}}"']+|{_STRING.pattern}{inner})*+\}}"""


_STATEMENT = rf"""\{{%(?:[^%"'{{]+|{_STRING.pattern}|%(?!\}})|\{{(?!%))*+%\}}"""
TAG = re.compile(rf"(\{{#.*?(?:#\}}|\Z)|\{{{_braces(4)}\}}|{_STATEMENT})", re.DOTALL)
"""A comment, expression or statement. A `}}` in a string or a nested dict does not end it."""
_ADAPTERS = ("bigquery", "databricks", "spark", "snowflake", "duckdb", "postgres", "redshift")
_BUILT_IN = ("macro.dbt.", *(f"macro.dbt_{adapter}." for adapter in _ADAPTERS))
# These look at the target table, which the `incremental` trait already says.
_FORM_MACROS = ("macro.dbt.is_incremental", "macro.dbt.should_full_refresh")


class Inputs(NamedTuple):
    """All that a node's compiled SQL depends on, besides its own text and its parents' names."""

    macros: frozenset[str]
    vars: frozenset[str]
    traits: frozenset[str]


def is_built_in(macro_id: str) -> bool:
    """The macro ships with dbt or an adapter, so only an upgrade changes it."""
    return macro_id.startswith(_BUILT_IN)


def traits_in(text: str) -> tuple[str, ...]:
    return tuple(
        trait
        for trait, (words, pattern) in _TRAITS.items()
        if any(map(text.__contains__, words)) and re.search(pattern, _jinja_only(text))
    )


def vars_in(text: str) -> tuple[str, ...]:
    if "var(" not in text and "var (" not in text:
        return ()
    return tuple(sorted({match[2] or ANY_VAR for match in _VAR.finditer(_jinja_only(text))}))


def words_in(code: str) -> set[str]:
    """The names that Jinja's tags use, outside their strings."""
    return set(re.findall(r"\w+", _STRING.sub("", _jinja_only(code))))


def config_arguments(text: str) -> dict[str, str]:
    """The code of each keyword argument to `config()`, as a tag of its own."""
    found: dict[str, str] = {}
    for tag in TAG.findall(text):
        if opening := re.match(r"\{\{-?\s*config\s*\(", tag):
            start, depth = opening.end(), 0
            for token in _PUNCTUATION.finditer(tag, start):
                depth += (token[0] in "([{") - (token[0] in ")]}")
                if depth < 0 or (token[0] == "," and not depth):
                    key, _, value = tag[start : token.start()].partition("=")
                    found[key.strip()] = f"{{{{ {' '.join(value.split())} }}}}"
                    start = token.end()
                if depth < 0:
                    break
    return found


class InputFinder:
    """Follows a project's macro calls, remembering the answer for each set of them."""

    def __init__(self, macros: Mapping[str, Macro]) -> None:
        self._macros = macros
        self._known: dict[tuple[str, ...], Inputs] = {}

    def through_macros(self, called: tuple[str, ...]) -> Inputs:
        if called not in self._known:
            reached = self._reach(called)
            found = [self._macros[name] for name in reached if name in self._macros]
            self._known[called] = Inputs(
                frozenset(reached),
                frozenset(name for macro in found for name in macro.vars),
                frozenset(trait for macro in found for trait in macro.traits),
            )
        return self._known[called]

    def of(self, node: Node) -> Inputs:
        macros, names, traits = self.through_macros(node.macros)
        code = node.raw_code
        return Inputs(macros, names.union(vars_in(code)), traits.union(traits_in(code)))

    def _reach(self, called: Iterable[str]) -> set[str]:
        reached: set[str] = set()
        waiting = list(called)
        while waiting:
            name = waiting.pop()
            if name not in reached and name not in _FORM_MACROS:
                reached.add(name)
                waiting += self._macros[name].macros if name in self._macros else ()
        return reached


def _jinja_only(text: str) -> str:
    return " ".join(tag for tag in TAG.findall(text) if tag[1] != "#")
