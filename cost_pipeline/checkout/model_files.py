"""Edits a model's file or `dbt_project.yml` in place, leaving comments and layout as they are.

Jinja's lexer and YAML's parser say where a setting is; only that piece of the text is replaced.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import jinja2
import yaml

from cost_pipeline.insights.savings.dbt_changes import config_call, jinja_value

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class CannotEditError(Exception):
    """The file is written in a way that a small edit might break. The message says how."""


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class _ConfigCall:
    start: int
    end: int
    """Of the whole tag, braces included."""
    arguments: list[list[_Token]]
    opening: int
    """Just after its `(`."""
    is_always_run: bool
    """It is in no `if`, loop or other block."""


def with_config(text: str, config: Mapping[str, object]) -> str:
    """A model's SQL with these settings: replaced where it has them, and otherwise added."""
    for key, value in config.items():
        text = _with_setting(text, key, value)
    return text


def _with_setting(text: str, key: str, value: object) -> str:
    calls = list(_config_calls(text))
    setting = f"{key}={jinja_value(value)}"
    is_set = False
    for call in reversed(calls):
        for old in (each[2:] for each in call.arguments if _keyword(each) == key):
            if isinstance(value, Mapping):
                raise CannotEditError(f"it already sets `{key}`")
            text = text[: old[0].start] + jinja_value(value) + text[old[-1].end :]
            is_set |= call.is_always_run
    if any(_keyword(each) is None for call in calls for each in call.arguments):
        raise CannotEditError("its `config()` takes a dictionary, which may set anything")
    if is_set:
        return text
    if not (calls := [each for each in _config_calls(text) if each.is_always_run]):
        return f"{config_call({key: value})}\n\n{text}"
    call = calls[0]
    if not call.arguments:
        return text[: call.opening] + setting + text[call.opening :]
    last = call.arguments[-1]
    before = text[: last[0].start].rpartition("\n")[2]
    separator = f",\n{before}" if before.isspace() else ", "
    return text[: last[-1].end] + separator + setting + text[last[-1].end :]


def split_at_query(text: str) -> tuple[str, str]:
    """The `config()` at the top of a model with all before it, and the rest."""
    end = 0
    for call in _config_calls(text):
        written = (each for each in _tokens(text[end : call.start]) if each.kind == "data")
        lines = (line.strip() for each in written for line in each.text.splitlines())
        if not call.is_always_run or any(line and not line.startswith("--") for line in lines):
            break
        end = call.end
    return text[:end], text[end:]


def _keyword(argument: Sequence[_Token]) -> str | None:
    return argument[0].text if len(argument) > 2 and argument[1].text == "=" else None


def _config_calls(text: str) -> Iterator[_ConfigCall]:
    tokens = [token for token in _tokens(text) if token.kind != "whitespace"]
    blocks = 0
    for number, token in enumerate(tokens):
        following = [each.text for each in tokens[number + 1 : number + 3]]
        if token.kind == "block_begin":
            opens = following[0] in ("if", "for", "macro", "call")
            blocks += opens - (following[0] in ("endif", "endfor", "endmacro", "endcall"))
        elif token.kind == "variable_begin" and following == ["config", "("]:
            arguments: list[list[_Token]] = [[]]
            depth, rest = 1, iter(tokens[number + 3 :])
            for each in rest:
                depth += _BRACKETS.get(each.text, 0) if each.kind == "operator" else 0
                if depth == 0:
                    break
                if depth == 1 and each.text == ",":
                    arguments.append([])
                else:
                    arguments[-1].append(each)
            closing = next(each for each in rest if each.kind == "variable_end")
            yield _ConfigCall(
                token.start,
                closing.start + len(closing.text.rstrip()),
                list(filter(None, arguments)),
                tokens[number + 2].end,
                is_always_run=not blocks,
            )


def _tokens(text: str) -> list[_Token]:
    """The lexer gives no positions, and leaves out the white space that `{{-` strips."""
    tokens, position = [], 0
    try:
        for _, kind, piece in jinja2.Environment().lex(text):
            tokens.append(_Token(kind, piece, text.index(piece, position)))
            position = tokens[-1].end
    except (jinja2.TemplateSyntaxError, ValueError):
        raise CannotEditError("its Jinja does not parse") from None
    return tokens


def with_project_config(text: str, fqn: Sequence[str], config: Mapping[str, object]) -> str:
    """`dbt_project.yml` with these settings on one model, under `models:`."""
    for key, value in config.items():
        text = _with_entry(text.rstrip("\n") + "\n", ["models", *fqn, f"+{key}"], json.dumps(value))
    return text


def _with_entry(text: str, path: Sequence[str], value: str) -> str:
    try:
        node = yaml.compose(text)
    except yaml.YAMLError:
        raise CannotEditError("it is not valid YAML") from None
    column, step, end = 0, 2, len(text)
    for depth, name in enumerate(path):
        if isinstance(node, yaml.MappingNode) and not node.flow_style:
            inner = node.value[0][0].start_mark.column
            step, column = (inner - column + step if depth else step), inner
            entries = {str(key.value).removeprefix("+"): (key, each) for key, each in node.value}
            end = _line_end(text, _last_written(node))
        elif isinstance(node, yaml.ScalarNode) and not node.value:
            entries = {}
        else:
            raise CannotEditError(f"`{'.'.join(path[:depth])}` is not written as an indented block")
        if (found := entries.get(name.removeprefix("+"))) is None:
            lines = (f"{' ' * (column + step * n)}{each}:" for n, each in enumerate(path[depth:]))
            return text[:end] + "\n".join(lines) + f" {value}\n" + text[end:]
        key, node = found
        if node.start_mark.index < key.start_mark.index:
            raise CannotEditError(f"`{name}` is an alias of settings that others share")
        column, end = column + step, _line_end(text, key.end_mark.index)
    if not (isinstance(node, yaml.ScalarNode) and node.value):
        raise CannotEditError(f"it already sets `{path[-1]}`")
    return text[: node.start_mark.index] + value + text[node.end_mark.index :]


def _last_written(node: yaml.Node) -> int:
    """Where a block's last value ends. The block's own end is past the comments that follow."""
    if isinstance(node, yaml.ScalarNode) or not node.value or getattr(node, "flow_style", False):
        return int(node.end_mark.index) - 1
    last = node.value[-1]
    if isinstance(node, yaml.MappingNode):
        return max(int(last[0].end_mark.index), _last_written(last[1]))
    return _last_written(last)


def _line_end(text: str, position: int) -> int:
    return text.index("\n", position) + 1
